//! Removes tests from a file, together with the imports and helpers that only they used.

use super::{Lang, Source, assignment, field};
use crate::syntax::{descendants, named_children};
use std::collections::HashMap;
use std::ops::Range;
use tree_sitter::Node;

/// A name that the file defines or imports, and the node to remove with it.
struct Binding<'t> {
    name: String,
    node: Node<'t>,
    statement: Node<'t>,
}

impl Source<'_> {
    /// The text without the tests at `gone`, nor the groups around them that hold none of those at `kept`.
    pub fn without_tests(&self, gone: &[Range<usize>], kept: &[Range<usize>]) -> String {
        let overlaps = |node: Node<'_>, ranges: &[Range<usize>]| {
            ranges.iter().any(|range| range.start < node.end_byte() && node.start_byte() < range.end)
        };
        let (mut pending, mut cuts) = (vec![self.root()], Vec::new());
        while let Some(node) = pending.pop() {
            for child in named_children(node).filter(|child| overlaps(*child, gone)) {
                match overlaps(child, kept) {
                    true => pending.push(child),
                    false => cuts.push(self.whole_lines(child)),
                }
            }
        }
        let (uses, kept) = (self.uses(), Vec::from_iter(kept.iter().filter_map(|range| self.text.get(range.clone()))));
        let mut text = without(self.text, cuts);
        while let Some(cut) = Source::parse(self.path, &text).and_then(|rest| rest.next_orphan(&uses, &kept)) {
            text = without(&text, vec![cut]);
        }
        text
    }

    /// Each name that the file imports, with the module that it comes from.
    pub fn imports(&self) -> Vec<(String, String)> {
        let module = |Binding { node, statement, .. }: &Binding<'_>| {
            let is_required = self.of(*statement).contains("require(");
            let quoted = || descendants(*statement).find(|it| it.kind() == "string").filter(|_| is_required);
            let named = match is_import(*statement) {
                true => field(*node, &["path"])
                    .or(field(*statement, &["module_name", "source", "argument"]))
                    .or(Some(*node)),
                false => quoted(),
            };
            self.of(named?).trim_matches(['"', '\'', '`']).split([':', ' ']).next().map(str::to_owned)
        };
        self.bindings().iter().filter_map(|binding| Some((binding.name.clone(), module(binding)?))).collect()
    }

    /// The range of a definition or import that was in use `before`, and no longer is.
    fn next_orphan(&self, before: &HashMap<&str, Vec<usize>>, kept: &[&str]) -> Option<Range<usize>> {
        let (now, bindings) = (self.uses(), self.bindings());
        let is_orphan = |binding: &&Binding<'_>| {
            let [then, now] = [before, &now].map(|uses| uses.get(&*binding.name).map_or(&[][..], Vec::as_slice));
            let own = binding.statement.byte_range();
            // A fixture or a format string may use a name within quotes.
            let is_quoted = self.lang != Lang::Go
                && ["\"", "'", "{"].iter().any(|opening| {
                    let mention = format!("{opening}{}", binding.name);
                    self.text.match_indices(&mention).any(|(at, _)| !own.contains(&at) && self.is_in_a_string(at + 1))
                });
            then.len() > now.len()
                && now.iter().all(|at| own.contains(at))
                && (!is_quoted || is_import(binding.statement))
                && !kept.iter().any(|test| self.of(binding.statement).contains(test))
        };
        let orphan = bindings.iter().find(is_orphan)?;
        let has_company = bindings.iter().filter(|other| other.statement == orphan.statement).count() > 1;
        if !has_company {
            return Some(self.whole_lines(orphan.statement));
        }
        let is_comma = |node: &Node<'_>| node.kind() == ",";
        let range = orphan.node.byte_range();
        Some(match (orphan.node.next_sibling().filter(is_comma), orphan.node.prev_sibling().filter(is_comma)) {
            (Some(comma), _) => range.start..comma.next_sibling().map_or(comma.end_byte(), |next| next.start_byte()),
            (None, Some(comma)) => comma.start_byte()..range.end,
            (None, None) => self.whole_lines(orphan.node),
        })
    }

    fn is_in_a_string(&self, at: usize) -> bool {
        self.root().descendant_for_byte_range(at, at + 1).is_some_and(|node| node.kind().contains("string"))
    }

    /// Where each name occurs.
    fn uses(&self) -> HashMap<&str, Vec<usize>> {
        let mut uses: HashMap<&str, Vec<usize>> = HashMap::new();
        let is_a_name = |node: &Node<'_>| {
            let is_a_member = matches!(node.kind(), "field_identifier" | "property_identifier");
            node.child_count() == 0 && (node.kind().contains("identifier") || node.kind() == "constant") && !is_a_member
        };
        for node in descendants(self.root()).filter(is_a_name) {
            uses.entry(self.of(node)).or_default().push(node.start_byte());
        }
        uses
    }

    fn bindings(&self) -> Vec<Binding<'_>> {
        let mut bindings = Vec::new();
        for statement in named_children(self.root()) {
            let mut bind = |name: &str, node| bindings.push(Binding { name: name.to_owned(), node, statement });
            if is_import(statement) {
                descendants(statement)
                    .for_each(|node| self.imported_name(node).into_iter().for_each(|it| bind(it, node)));
                continue;
            }
            let inner = field(statement, &["definition"]).unwrap_or(statement);
            let only_child = Some(inner).filter(|it| it.named_child_count() == 1).and_then(|it| it.named_child(0));
            let name_of = |node| assignment(node).map(|(target, _)| target).or_else(|| field(node, &["name"]));
            match name_of(inner).or_else(|| name_of(only_child?)) {
                Some(names) if names.kind() == "object_pattern" => {
                    named_children(names).for_each(|name| bind(self.of(field(name, &["value"]).unwrap_or(name)), name))
                }
                // A method is called by its receiver, and often only through an interface.
                Some(name) if inner.kind() != "method_declaration" => bind(self.of(name), statement),
                _ => {}
            }
        }
        bindings
    }

    /// The name that `node` binds, if it is one item of an import.
    fn imported_name(&self, node: Node<'_>) -> Option<&str> {
        let parent = node.parent()?;
        let alias = field(node, &["alias"]).map(|alias| self.of(alias));
        match (node.kind(), parent.kind()) {
            ("import_spec", _) => field(node, &["name"]).map(|name| self.of(name)).or_else(|| {
                let steps = self.of(field(node, &["path"])?).trim_matches(['"', '`']).rsplit('/');
                let is_a_version = |step: &&str| step.strip_prefix('v').is_some_and(|rest| rest.parse::<u32>().is_ok());
                let last = steps.into_iter().find(|step| !is_a_version(step))?;
                last.trim_start_matches("go-").split(['.', '-']).next()
            }),
            ("import_specifier" | "aliased_import", _) => alias.or(field(node, &["name"]).map(|name| self.of(name))),
            ("identifier", "import_clause") => Some(self.of(node)),
            ("namespace_import", _) => node.named_child(0).map(|name| self.of(name)),
            ("dotted_name", "import_statement" | "import_from_statement") => {
                self.of(node).split('.').next().filter(|_| field(parent, &["module_name"]) != Some(node))
            }
            (
                "identifier" | "scoped_identifier" | "use_as_clause" | "self" | "use_wildcard",
                "use_declaration" | "use_list",
            ) => alias.or(self.of(node).rsplit(':').next()),
            _ => None,
        }
    }

    /// `node` with the comments and attributes on it and, where it has its lines to itself, the blank ones before.
    fn whole_lines(&self, node: Node<'_>) -> Range<usize> {
        let mut first = node;
        while let Some(before) = first.prev_sibling().filter(|before| {
            let starts_its_line = self.text[..before.start_byte()].trim_end_matches([' ', '\t']).ends_with('\n');
            let is_close = self.text[before.start_byte()..first.start_byte()].trim_end_matches([' ', '\t']);
            let is_comment = before.kind().contains("comment") && starts_its_line && !is_close.ends_with("\n\n");
            is_comment || before.kind() == "attribute_item"
        }) {
            first = before;
        }
        let (before, after) = (&self.text[..first.start_byte()], &self.text[node.end_byte()..]);
        let rest_of_line = after.split_inclusive('\n').next().unwrap_or("");
        let line_start = before.trim_end_matches([' ', '\t']);
        if !rest_of_line.trim_matches([';', ' ', '\t', '\n']).is_empty()
            || !(line_start.is_empty() || line_start.ends_with('\n'))
        {
            return first.start_byte()..node.end_byte();
        }
        let end = node.end_byte() + rest_of_line.len();
        let blank_after = self.text[end..].len() - self.text[end..].trim_start_matches('\n').len();
        let blank_before = line_start.len() - line_start.trim_end_matches('\n').len();
        // The wider of the two gaps stays, unless the file or the block begins or ends here.
        let is_first = line_start.is_empty()
            || first.prev_named_sibling().is_none()
            || line_start.trim_end().ends_with(['{', ':']);
        match node.next_named_sibling() {
            Some(_) if is_first || blank_after < blank_before => line_start.len()..end + blank_after,
            _ => line_start.len() - blank_before.saturating_sub(1)..end,
        }
    }
}

fn is_import(statement: Node<'_>) -> bool {
    statement.kind().starts_with("import_") || statement.kind() == "use_declaration"
}

fn without(text: &str, mut cuts: Vec<Range<usize>>) -> String {
    cuts.sort_by_key(|cut| cut.start);
    let (mut kept, mut next) = (String::new(), 0);
    for cut in cuts {
        kept += text.get(next..cut.start).unwrap_or("");
        next = next.max(cut.end);
    }
    kept += &text[next..];
    kept.truncate(kept.trim_end().len());
    kept + "\n"
}

#[cfg(test)]
mod tests {
    use super::Source;

    /// `<<` and `>>` mark the tests that go, and `[[` and `]]` those that stay.
    fn pruned(path: &str, marked: &str) -> String {
        let (mut text, mut gone, mut kept, mut start) = (String::new(), Vec::new(), Vec::new(), 0);
        let mut rest = marked;
        while let Some(at) = ["<<", ">>", "[[", "]]"].iter().filter_map(|mark| rest.find(mark)).min() {
            text += &rest[..at];
            match &rest[at..at + 2] {
                ">>" => gone.push(start..text.len()),
                "]]" => kept.push(start..text.len()),
                _ => start = text.len(),
            }
            rest = &rest[at + 2..];
        }
        text += rest;
        Source::parse(path, &text).unwrap().without_tests(&gone, &kept)
    }

    #[test]
    fn python_loses_an_empty_class_and_what_only_it_used() {
        let text = "import os\n\nimport pytest\nfrom shop import tax, total\n\nROWS = [(9, 9)]\n\n\n\
                    [[def test_kept():\n    assert total(1)]]\n\n\n# Hidden.\nclass TestMore:\n    \
                    <<@pytest.mark.parametrize('a, b', ROWS)\n    def test_gone(self, a, b):\n        assert tax(a)>>\n";
        assert_eq!(
            pruned("t.py", text),
            "import os\n\nfrom shop import total\n\n\ndef test_kept():\n    assert total(1)\n"
        );
    }

    #[test]
    fn go_loses_the_imports_that_would_no_longer_compile() {
        let text = "package p\n\nimport (\n\t\"strings\"\n\t\"testing\"\n\n\t\"example.com/m/v2\"\n)\n\n\
                    func long() string { return strings.Repeat(\"a\", 9) }\n\n\
                    <<func TestGone(t *testing.T) { m.F(long()) }>>\n\n[[func TestKept(t *testing.T) { m.F(\"strings\") }]]\n";
        let rest = "package p\n\nimport (\n\t\"testing\"\n\n\t\"example.com/m/v2\"\n)\n\nfunc TestKept(t *testing.T) { m.F(\"strings\") }\n";
        assert_eq!(pruned("p_test.go", text), rest);
    }

    #[test]
    fn javascript_loses_an_empty_group() {
        let text = "import { describe, it, vi } from 'vitest';\nconst { a, b } = require('./m');\n\n\
                    describe('a', () => {\n  <<it('gone', () => vi.fn(a))>>;\n});\n\n\
                    describe('b', () => {\n  <<it('gone', () => a())>>;\n\n  [[it('kept', () => b())]];\n});\n";
        let rest = "import { describe, it } from 'vitest';\nconst { b } = require('./m');\n\ndescribe('b', () => {\n  it('kept', () => b());\n});\n";
        assert_eq!(pruned("m.test.js", text), rest);
    }

    #[test]
    fn rust_loses_attributes_and_keeps_a_constant_that_a_format_string_names() {
        let text = "use shop::{Cart, total};\n\nconst N: u8 = 1;\n\n/// Gone.\n#[test]\n<<fn gone() { Cart::of(N); }>>\n\n\
                    [[#[test]\nfn kept() { total(format!(\"{N}\")); }]]\n";
        assert_eq!(
            pruned("t.rs", text),
            "use shop::{total};\n\nconst N: u8 = 1;\n\n#[test]\nfn kept() { total(format!(\"{N}\")); }\n"
        );
    }

    #[test]
    fn ruby_loses_an_empty_context() {
        let text = "RSpec.describe Shop do\n  [[it \"kept\" do\n    1\n  end]]\n\n  context \"x\" do\n    let(:n) { 9 }\n    <<it { n }>>\n  end\nend\n";
        assert_eq!(pruned("a_spec.rb", text), "RSpec.describe Shop do\n  it \"kept\" do\n    1\n  end\nend\n");
    }
}
