// Written by `cargo forge install opencode`. It hands each event to `cargo-forge hook opencode`.
import { spawn } from "node:child_process";

/** Gives the objection, if there is one. Without the binary there is none. */
function ask(event, payload) {
  return new Promise((resolve) => {
    const hook = spawn("cargo-forge", ["hook", "opencode", "--event", event], { stdio: ["pipe", "ignore", "pipe"] });
    let said = "";
    hook.stderr.on("data", (text) => (said += text));
    hook.on("error", () => resolve(""));
    hook.on("close", (status) => resolve(status === 2 ? said : ""));
    hook.stdin.on("error", () => {}).end(JSON.stringify(payload));
  });
}

export const CargoForge = async ({ client, directory }) => {
  const about = (session, more) => ({ session_id: session, cwd: directory, ...more });
  return {
    "chat.message": ({ sessionID }) => ask("start", about(sessionID)),
    "tool.execute.before": async ({ sessionID, tool }, { args }) => {
      const objection = await ask("before", about(sessionID, { tool_name: tool, tool_input: args }));
      if (objection) throw new Error(objection);
    },
    "tool.execute.after": async ({ sessionID, tool, args }, result) => {
      if (!/edit|write|patch|bash/.test(tool)) return;
      const objection = await ask("after", about(sessionID, { tool_name: tool, tool_input: args }));
      if (objection) result.output += `\n\n${objection}`;
    },
    event: async ({ event }) => {
      if (event.type !== "session.idle") return;
      const id = event.properties.sessionID;
      const text = await ask("stop", about(id));
      if (text) await client.session.prompt({ path: { id }, body: { parts: [{ type: "text", text }] } });
    },
  };
};
