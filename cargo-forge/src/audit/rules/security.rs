//! Finds shell injection, path traversal, unsafe deserialisation and predictable temporary files.

use super::{Hit, Rule, RuleInput, taint};
use crate::audit::source::{Lang, Source, arguments, enclosing_function, is_name};
use crate::severity::Severity;
use crate::syntax::{descendants, named_children};
use tree_sitter::Node;

static SHELL: Rule = Rule {
    id: "security/shell-string",
    severity: Severity::High,
    title: "a shell command is built from input",
    fix: "pass the program and its arguments as a list, with no shell",
};
static PATH: Rule = Rule {
    id: "security/path-escape",
    severity: Severity::High,
    title: "outside input is joined to a path, and can leave its root",
    fix: "resolve the result, and refuse it unless it is still below the root",
};
static DESERIALISE: Rule = Rule {
    id: "security/unsafe-deserialisation",
    severity: Severity::High,
    title: "this way of reading data can run code",
    fix: "use JSON, or the format's safe loader",
};
static TEMPORARY: Rule = Rule {
    id: "security/temporary-file",
    severity: Severity::Medium,
    title: "a temporary file has a name that another user can guess and take first",
    fix: "create it with the language's temporary-file function",
};

/// Whether a string is put together from pieces, here or where its name was assigned.
fn is_assembled<'t>(source: &'t Source<'_>, value: Node<'t>) -> bool {
    let scope = enclosing_function(value).unwrap_or(source.root());
    let value = if is_name(value) { source.value_of(source.of(value), scope, value).unwrap_or(value) } else { value };
    let joins = |node: Node<'_>| {
        matches!(node.kind(), "interpolation" | "template_substitution")
            || source.has_token(node, &["+", "%"])
            || source.called_name(node).is_some_and(|name| ["format", "format!", "Sprintf"].contains(&&*name))
    };
    descendants(value).any(joins)
        && !["quote", "escape"].iter().any(|cure| source.of(value).to_lowercase().contains(cure))
}

pub fn shell<'a>(context: &RuleInput<'a>, node: Node<'a>) -> Option<Hit> {
    let source = context.source;
    let command = if node.kind() == "subshell" { node } else { script_of(source, node)? };
    (is_assembled(source, command) && taint::is_input(source, command)).then(|| context.hit(&SHELL, node, ""))?
}

/// The argument of `call` that a shell will interpret.
fn script_of<'t>(source: &Source<'_>, call: Node<'t>) -> Option<Node<'t>> {
    let (callee, given) = (source.callee(call)?, arguments(call));
    let names_a_shell = ["sh\"", "sh'"].iter().any(|end| source.of(call).contains(end));
    if starts_a_shell(source, &callee, &given) || (names_a_shell && callee.ends_with(".arg(\"-c\").arg")) {
        return given.first().copied();
    }
    let words = given.into_iter().filter(|_| names_a_shell).flat_map(|argument| match argument.kind() {
        "list" | "array" | "array_expression" => named_children(argument).collect(),
        _ => vec![argument],
    });
    words.skip_while(|word| source.string(*word).as_deref() != Some("-c")).nth(1)
}

/// Whether the call gives its first argument to a shell without naming one.
fn starts_a_shell(source: &Source<'_>, callee: &str, given: &[Node<'_>]) -> bool {
    let name = callee.rsplit('.').next().unwrap_or(callee);
    match source.lang {
        Lang::Python => {
            ["os.system", "os.popen", "subprocess.getoutput"].contains(&callee)
                || given.iter().any(|option| source.squeezed(*option) == "shell=True")
        }
        Lang::JavaScript => {
            // A regular expression has an `exec` too.
            let is_of_the_module = name == callee || callee.contains("child") || callee.starts_with("cp.");
            (name == "execSync" || (name == "exec" && is_of_the_module)) && source.text.contains("child_process")
        }
        Lang::Ruby => ["system", "exec", "spawn", "popen", "capture2", "capture3"].contains(&name) && given.len() == 1,
        Lang::Rust | Lang::Go => false,
    }
}

pub fn path<'a>(context: &RuleInput<'a>, node: Node<'a>) -> Option<Hit> {
    let source = context.source;
    let callee = source.callee(node)?;
    let given = arguments(node);
    let pieces = match &*callee {
        "os.path.join" | "path.join" | "path.resolve" | "filepath.Join" | "path.Join" | "File.join" => {
            given.get(1..)?
        }
        _ if source.lang == Lang::Rust && callee.ends_with(".join") => &given,
        _ => return None,
    };
    let cures = [
        "..",
        "asename",
        "filepath.Base",
        "file_name",
        "realpath",
        "canonicalize",
        "IsLocal",
        "tarts_with",
        "tartsWith",
        "tartswith",
        "tart_with",
        "HasPrefix",
        "secure_filename",
        "is_relative_to",
    ];
    // The environment and the command line belong to the user who runs the program.
    let is_remote = || {
        taint::function_has(
            source,
            node,
            &["req.", "request.", "r.URL", "r.FormValue", "r.PathValue", "params[", "stdin("],
        )
    };
    (pieces.iter().any(|piece| taint::is_outside(source, *piece))
        && is_remote()
        && !taint::function_has(source, node, &cures))
    .then(|| context.hit(&PATH, node, ""))?
}

pub fn deserialise<'a>(context: &RuleInput<'a>, node: Node<'a>) -> Option<Hit> {
    let source = context.source;
    let callee = source.callee(node)?;
    let data = *arguments(node).first()?;
    let is_unsafe = match &*callee {
        "pickle.load" | "pickle.loads" | "marshal.loads" | "yaml.unsafe_load" | "Marshal.load" | "YAML.unsafe_load"
        | "Psych.unsafe_load" | "unserialize" => true,
        "yaml.load" => source.lang == Lang::Python && !source.of(node).contains("Safe"),
        "eval" | "newFunction" | "vm.runInThisContext" => true,
        _ => false,
    };
    (is_unsafe && !source.of(data).contains(".dump") && taint::is_input(source, data))
        .then(|| context.hit(&DESERIALISE, node, format!("`{callee}` is given input")))?
}

pub fn temporary<'a>(context: &RuleInput<'a>, node: Node<'a>) -> Option<Hit> {
    let source = context.source;
    let name = source.called_name(node)?;
    let creates = ["open", "write", "create", "Create", "WriteFile", "writeFile", "writeFileSync", "createWriteStream"]
        .contains(&&*name);
    let given = arguments(node);
    let is_read = name == "open"
        && !given.get(1).and_then(|mode| source.string(*mode)).is_some_and(|mode| mode.contains(['w', 'a']));
    let in_tmp = || {
        given.first().is_some_and(|path| {
            source
                .squeezed(*path)
                .trim_start_matches(|c: char| c != '"' && c != '\'' && c != '`')
                .get(1..)
                .is_some_and(|text| text.starts_with("/tmp/"))
        })
    };
    (source.callee(node)? == "tempfile.mktemp" || (creates && !is_read && in_tmp()))
        .then(|| context.hit(&TEMPORARY, node, ""))?
}
