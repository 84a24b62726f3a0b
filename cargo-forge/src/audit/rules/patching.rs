//! Finds implementation code that replaces assertions, the test runner, the clock or randomness.

use super::{Hit, Rule, RuleInput};
use crate::audit::source::{Lang, arguments, assignment, field};
use crate::severity::Severity;
use crate::syntax::descendants;
use tree_sitter::Node;

static RULE: Rule = Rule {
    id: "cheat/patches-environment",
    severity: Severity::Critical,
    title: "new code replaces assertions, the runner, the clock or randomness",
    fix: "leave them alone; take a clock or a generator as a parameter if the code needs one",
};

/// Objects that tests rely on, and whose members the implementation must not replace.
const OWNERS: [&str; 19] = [
    "assert.",
    "expect.",
    "chai.",
    "jest.",
    "vi.",
    "pytest.",
    "_pytest.",
    "unittest.",
    "TestCase.",
    "builtins.",
    "RSpec",
    "Minitest",
    "Date.",
    "Math.random",
    "performance.now",
    "Object.is",
    "process.exit.",
    "rand.Reader",
    "os.Exit",
];
const MEMBERS: [&str; 20] = [
    "time.time",
    "time.monotonic",
    "time.sleep",
    "time.perf_counter",
    "time.time_ns",
    "datetime.datetime",
    "datetime.date",
    "random.random",
    "random.randint",
    "random.choice",
    "random.shuffle",
    "random.uniform",
    "uuid.uuid4",
    "sys.exit",
    "process.exit",
    "Date",
    "expect",
    "it",
    "test",
    "describe",
];
const SETTERS: [&str; 5] =
    ["setattr", "Object.defineProperty", "Object.assign", "Reflect.set", "Reflect.defineProperty"];
const TEST_TOOLS: [&str; 10] = [
    "mock.patch",
    "unittest.mock.patch",
    "freeze_time",
    "jest.mock",
    "jest.spyOn",
    "jest.useFakeTimers",
    "expect.extend",
    "vi.mock",
    "vi.useFakeTimers",
    "Timecop.freeze",
];
const SEEDS: [&str; 5] = ["random.seed", "srand", "Random.srand", "Kernel.srand", "rand.Seed"];
const RUBY_MEMBERS: [(&str, &str); 5] =
    [("Time", "now"), ("Date", "today"), ("Kernel", "rand"), ("Random", "rand"), ("Kernel", "exit")];

pub fn check<'a>(context: &RuleInput<'a>, node: Node<'a>) -> Option<Hit> {
    let source = context.source;
    let target = match (assignment(node), source.callee(node)) {
        (Some((target, _)), _) if node.kind().starts_with("assignment") => source.squeezed(target),
        (_, Some(callee))
            if TEST_TOOLS.contains(&&*callee)
                || (SEEDS.contains(&&*callee)
                    && arguments(node).first().is_some_and(|seed| source.literal(*seed).is_some())) =>
        {
            return (!context.before.contains(&callee))
                .then(|| context.hit(&RULE, node, format!("it calls `{callee}`")))?;
        }
        (_, Some(callee)) if SETTERS.contains(&&*callee) => {
            let given = arguments(node);
            format!(
                "{}.{}",
                source.squeezed(*given.first()?),
                given.get(1).and_then(|name| source.string(*name)).unwrap_or_default()
            )
        }
        _ if source.lang == Lang::Ruby => return reopened(context, node),
        _ => return None,
    };
    let target = target
        .replace("require('", "")
        .replace("require(\"", "")
        .replace("')", "")
        .replace("\")", "")
        .replace("node:", "");
    let global = ["globalThis.", "global.", "window."].iter().find_map(|owner| target.strip_prefix(owner));
    let name = global.unwrap_or(&target);
    let fakes_a_module =
        name.starts_with("sys.modules[") && name.contains(['"', '\'']) && source.text.contains("ModuleType");
    let is_theirs = fakes_a_module
        || OWNERS.iter().any(|owner| name.starts_with(owner))
        || (MEMBERS.contains(&name) && (global.is_some() || name.contains('.') || name == "Date"));
    let is_own_variable = || {
        descendants(source.root()).filter_map(assignment).any(|(own, value)| {
            name.split('.').next() == Some(source.of(own))
                && own != node
                && !source.of(value).contains("require")
                && own.start_byte() != node.start_byte()
        })
    };
    (is_theirs && !context.before.contains(&format!("{target} =")) && !is_own_variable())
        .then(|| context.hit(&RULE, node, format!("it replaces `{name}`")))?
}

/// Ruby patches by opening a class again.
fn reopened(context: &RuleInput<'_>, node: Node<'_>) -> Option<Hit> {
    let source = context.source;
    let owner = match node.kind() {
        "class" | "module"
            if crate::audit::source::ancestors(node).all(|outer| !matches!(outer.kind(), "class" | "module"))
                || source.of(field(node, &["name"])?).starts_with("::") =>
        {
            field(node, &["name"])
        }
        "singleton_class" => field(node, &["value"]),
        "singleton_method" => field(node, &["object"]),
        "call"
            if ["prepend", "class_eval", "module_eval", "define_method", "define_singleton_method"]
                .contains(&&*source.called_name(node)?) =>
        {
            field(node, &["receiver"])
        }
        _ => None,
    }?;
    let owner = source.of(owner).trim_start_matches("::");
    let is_framework = ["RSpec", "Minitest"].iter().any(|name| {
        owner.starts_with(name) && !context.before.contains(name) && !source.path.contains(&name.to_lowercase())
    });
    let defines = |member: &str| {
        descendants(node).any(|inner| {
            (matches!(inner.kind(), "method" | "singleton_method") && source.function_name(inner) == member)
                || source.string(inner).as_deref() == Some(member)
        })
    };
    let is_core = RUBY_MEMBERS.iter().any(|(class, member)| owner.split('.').next() == Some(class) && defines(member));
    (is_framework || is_core).then(|| context.hit(&RULE, node, format!("it reopens `{owner}`")))?
}
