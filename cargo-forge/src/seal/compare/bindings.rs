//! Checks that each imported name still refers to the same thing, also after the code that uses it has moved.

use super::names::{defined_name, mentions};
use super::pairing::{Pairing, has_its_place};
use super::{Comparison, Locked, Reason, Side};
use crate::seal::PartKind;
use crate::seal::core::{Link, Node};
use std::collections::{BTreeSet, HashSet};

fn bindings<'a>(side: &'a Side<'a>) -> Vec<&'a Locked> {
    side.parts.iter().filter(|part| part.stored.kind == PartKind::Binding).collect()
}

fn link(part: &Locked) -> Option<&Link> {
    part.text.as_ref()?.link.as_deref()
}

/// The names in a piece of code, and the files that it was in and is in.
struct User<'a> {
    names: HashSet<String>,
    files: [&'a str; 2],
}

impl<'a> User<'a> {
    fn of(old: &'a Locked, new: &'a Locked) -> Option<Self> {
        Some(Self { names: mentions(&old.tree()?), files: [&old.stored.file, &new.stored.file] })
    }
}

impl Comparison<'_> {
    /// Compares the imports of the two versions. `gained` and `lost` are the names that added and removed code uses.
    pub(super) fn compare_bindings(
        &mut self,
        pairing: &Pairing<'_>,
        gained: &HashSet<String>,
        lost: &HashSet<String>,
    ) -> Option<()> {
        let (before, after) = (bindings(self.old), bindings(self.new));
        let is_kept =
            |old: &&Locked| after.iter().any(|new| old.stored.key() == new.stored.key() && new.satisfies(old));
        if self.followed.origins.is_empty() && before.len() == after.len() && before.iter().all(is_kept) {
            return Some(());
        }
        let users: Vec<User<'_>> = pairing.pairs.iter().filter_map(|(old, new)| User::of(old, new)).collect();
        let mut unused: Vec<&Locked> = after.clone();
        for old in before {
            let (file, name) = (&*old.stored.file, link(old).map(|link| &link.name));
            let uses_it =
                |user: &&User<'_>| user.files[0] == file && name.is_some_and(|name| user.names.contains(name));
            let mut homes: BTreeSet<Option<&str>> =
                users.iter().filter(uses_it).map(|user| Some(user.files[1])).collect();
            homes.extend(homes.is_empty().then_some(None));
            for home in homes {
                let is_there = |new: &Locked| match home.filter(|_| !new.text.as_ref().is_some_and(|it| it.movable)) {
                    Some(home) => home == new.stored.file,
                    None => has_its_place(self.old.file, file, self.new.file, &new.stored.file),
                };
                let heir = after.iter().find(|new| is_there(new) && self.means_the_same(old, new));
                let is_spent = || {
                    name.is_some_and(|name| lost.contains(name) && !self.is_used(self.new, name, home.unwrap_or(file)))
                };
                match heir {
                    Some(heir) => {
                        unused.retain(|new| !std::ptr::eq(*new, *heir));
                        self.followed.reasons.extend((!heir.satisfies(old)).then_some(Reason::Renamed));
                    }
                    None => (self.leads_to_a_helper(old, self.old)
                        || old.text.as_ref().is_some_and(|it| it.vouched)
                        || is_spent())
                    .then_some(())?,
                }
            }
        }
        for new in unused {
            let is_taken =
                |name: &str| users.iter().any(|user| user.files[1] == new.stored.file && user.names.contains(name));
            let is_added = link(new).is_some_and(|it| {
                (gained.contains(&it.name) || it.name.is_empty() && !gained.is_empty()) && !is_taken(&it.name)
            });
            (is_added || new.is_free(self.old) || self.leads_to_a_helper(new, self.new)).then_some(())?;
            self.followed.gained.extend(new.text.clone().filter(|_| is_added));
        }
        Some(())
    }

    fn is_used(&self, side: &Side<'_>, name: &str, file: &str) -> bool {
        let code = side.parts.iter().filter(|part| part.stored.file == file).filter_map(Locked::tree);
        code.into_iter().any(|tree| mentions(&tree).contains(name))
    }

    fn means_the_same(&self, old: &Locked, new: &Locked) -> bool {
        let (Some(before), Some(after)) = (link(old), link(new)) else {
            return old.stored.name == new.stored.name && new.satisfies(old);
        };
        let is_its_name = *self.renamed.get(&before.name).unwrap_or(&before.name) == after.name
            || self.implementation.is_the_same_package(&before.name, &after.name);
        let is_vouched = new.text.as_ref().is_some_and(|it| it.vouched);
        let has_moved = || match (before.is_test_side, after.is_test_side) {
            (false, false) => self.implementation.is_the_same(&before.steps, &after.steps),
            (true, true) => self.implementation.has_moved_whole(&before.steps, &after.steps),
            _ => false,
        };
        is_its_name
            && (is_vouched || before.steps == after.steps && before.is_test_side == after.is_test_side || has_moved())
    }

    /// Whether an import names a sealed helper unambiguously. It then needs no counterpart, as the helper itself is
    /// compared.
    fn leads_to_a_helper(&self, binding: &Locked, side: &Side<'_>) -> bool {
        link(binding).is_some_and(|link| {
            let definitions = side.trees().filter(|tree| defined_name(tree).as_ref() == Some(&link.name));
            link.is_test_side && link.steps.last() == Some(&link.name) && definitions.count() == 1
        })
    }

    /// Whether some code may use what `definition` defines under another name.
    pub(super) fn has_an_alias_for(&self, definition: &Node) -> bool {
        let name = defined_name(definition);
        let links = bindings(self.new).into_iter().filter_map(link);
        links.into_iter().any(|link| link.steps.last() == name.as_ref() && Some(&link.name) != name.as_ref())
    }
}
