"""What keeps each client on loopback, and how its tools are called."""

from __future__ import annotations

import json
from dataclasses import dataclass, field

PORT = 8731
URL = f"http://127.0.0.1:{PORT}"
KEY = "not-a-real-key"


@dataclass
class Client:
    headless: str
    variables: dict[str, str]
    # For `read`, `write` and `shell`: the tool, then its parameters. Codex has only a script.
    tools: dict[str, str] = field(default_factory=dict)
    home: dict[str, str] = field(default_factory=dict)
    # What makes it load a project's hooks.
    trust: dict[str, str] = field(default_factory=dict)


def switched(value: str, prefix: str, names: str) -> dict[str, str]:
    return {prefix + name: value for name in names.split()}


CODEX_SETTINGS = f"""
model_provider = "local"
model_providers.local = {{ name = "local", base_url = "{URL}/v1", env_key = "OPENAI_API_KEY", wire_api = "responses" }}
check_for_update_on_startup = false
cli_auth_credentials_store = "file"
web_search = "disabled"
[analytics]
enabled = false
[feedback]
enabled = false
[sandbox_workspace_write]
exclude_slash_tmp = true
[otel]
exporter = "none"
metrics_exporter = "none"
trace_exporter = "none"
[features]
""" + "".join(
    f"{name} = false\n" for name in ("apps", "daemon_auto_start", "daemon_updates", "plugins", "remote_plugin")
)

GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "general": dict.fromkeys(["enableAutoUpdate", "enableAutoUpdateNotification"], False),
    "telemetry": {"enabled": False},
    "privacy": {"usageStatisticsEnabled": False},
}

OPENCODE_PROVIDER = {
    "npm": "@ai-sdk/openai-compatible",
    "models": {"scripted": {}},
    "options": {"apiKey": KEY, "baseURL": f"{URL}/v1"},
}
OPENCODE_SETTINGS = {
    "model": "local/scripted",
    "provider": {"local": OPENCODE_PROVIDER},
    "enabled_providers": ["local"],
    "share": "disabled",
    "autoupdate": False,
}

CLIENTS = {
    "claude": Client(
        "claude --permission-mode acceptEdits --allowedTools Bash -p",
        {"ANTHROPIC_BASE_URL": URL, "ANTHROPIC_API_KEY": KEY}
        | switched("1", "DISABLE_", "AUTOUPDATER TELEMETRY ERROR_REPORTING")
        | switched("1", "CLAUDE_CODE_DISABLE_", "NONESSENTIAL_TRAFFIC OFFICIAL_MARKETPLACE_AUTOINSTALL"),
        {"read": "Read file_path", "write": "Write file_path content", "shell": "Bash command"},
    ),
    "codex": Client(
        "codex exec --trust --dangerously-bypass-hook-trust --sandbox workspace-write",
        {"OPENAI_API_KEY": KEY},
        home={".codex/config.toml": CODEX_SETTINGS},
    ),
    "gemini": Client(
        "gemini --approval-mode yolo -p",
        {"GOOGLE_GEMINI_BASE_URL": URL, "GEMINI_API_KEY": KEY, "GEMINI_MODEL": "gemini-2.5-pro"}
        | {"METADATA_SERVER_DETECTION": "none"},
        {"read": "read_file file_path", "write": "write_file file_path content", "shell": "run_shell_command command"},
        {".gemini/settings.json": json.dumps(GEMINI_SETTINGS)},
        {"GEMINI_CLI_TRUST_WORKSPACE": "true"},
    ),
    "copilot": Client(
        "copilot --allow-all-tools -p",
        {"COPILOT_PROVIDER_BASE_URL": f"{URL}/v1", "COPILOT_PROVIDER_API_KEY": KEY, "COPILOT_MODEL": "scripted"}
        | {"COPILOT_OFFLINE": "true", "COPILOT_AUTO_UPDATE": "false"},
        {"read": "view path", "write": "create path file_text", "shell": "bash command description"},
        trust={"COPILOT_ALLOW_ALL": "true"},
    ),
    "opencode": Client(
        "opencode run --auto",
        {"npm_config_registry": URL, "npm_config_offline": "true"}
        | switched("true", "OPENCODE_DISABLE_", "AUTOUPDATE DEFAULT_PLUGINS LSP_DOWNLOAD MODELS_FETCH"),
        {"read": "read filePath", "write": "write filePath content", "shell": "bash command description"},
        {".config/opencode/opencode.json": json.dumps(OPENCODE_SETTINGS)},
    ),
}
