//! Which functions may touch files, processes or the network.
//!
//! They are left out even where a sandbox is at hand, because the test of a finding runs outside it. Calls are matched
//! by name, so the answer errs towards yes. Only a mere read is not passed on through a name that several types share,
//! or one method that reads the time zone would rule out a whole library.

use super::literals::Literals;
use super::outline::{Item, is_punct, is_word};
use crate::harden::builtin::api::Function;
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use std::collections::{BTreeSet, HashMap};

/// Modules, crates and types whose every function counts.
const PLACES: &str = "fs process libc nix rustix winapi windows windows_sys tempfile tempdir walkdir fs_err fs_extra \
    memmap memmap2 reqwest ureq hyper curl tokio async_std smol mio socket2 rusqlite diesel sqlx postgres redis git2 duct \
    subprocess xshell open OpenOptions DirBuilder TcpStream TcpListener UdpSocket UnixStream UnixListener UnixDatagram";

const CALLS: &str = "stdin sleep set_var remove_var set_current_dir to_socket_addrs read_dir read_link remove_file \
    remove_dir remove_dir_all create_dir create_dir_all symlink_metadata set_permissions";

/// Those of [`PLACES`] and [`CALLS`] that change nothing.
const READS: &str = "read read_to_string read_dir read_link metadata symlink_metadata canonicalize";
/// Those that stay within the process.
const HARMLESS: &str = "abort id memchr memrchr memcmp strlen";
/// The instructions that enter the kernel.
const SYSTEM_CALLS: [&str; 5] = ["syscall", "sysenter", "svc", "ecall", "int "];
/// Those that drive the hardware, and stop any process but a kernel.
const PRIVILEGED: &str = "rdmsr wrmsr rdpmc hlt cli sti in inb inw inl out outb outw outl invlpg lgdt lidt ltr swapgs \
    cr0 cr2 cr3 cr4 xsetbv wbinvd wfi";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Read,
    Any,
}

/// Methods of `Path` that ask the file system. They count in a file that imports from `std::path`.
const PATH_QUERIES: &str = "exists try_exists is_dir is_file is_symlink canonicalize metadata";
const PATHS: &str = "std::path";
const FILE_WORDS: &str = "file dir path open load save read write create export import";

fn lists(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

/// A name in a body that may be that of a function.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mention {
    /// `self` for a method of the receiver, `.` for any other method, or the path before the name.
    path: Vec<String>,
    pub name: String,
    called: bool,
}

pub fn of_body(mentions: &[Mention], literals: &Literals, imported: &BTreeSet<String>) -> Option<Effect> {
    let needs_the_kernel = |literal: &Vec<u8>| {
        let code = String::from_utf8_lossy(literal);
        SYSTEM_CALLS.iter().any(|call| code.contains(call))
            || code.split([' ', ',', ';', '%', '\n', '\t']).any(|word| lists(PRIVILEGED, word))
    };
    let effect = |mention: &Mention| match mention.name.as_str() {
        "asm" => literals.words.iter().any(needs_the_kernel).then_some(Effect::Any),
        _ if !mention.has_effects(imported) || mention.is_harmless() => None,
        _ if mention.only_reads() => Some(Effect::Read),
        _ => Some(Effect::Any),
    };
    mentions.iter().filter_map(effect).max()
}

/// It takes a path and has a name such as `from_file`, though it may leave the work to a dependency.
pub fn is_named_for_a_file(function: &Function) -> bool {
    let bounds = function.generics.bounds.iter().flat_map(|(_, bound)| &bound.args);
    let mut types = function.inputs.iter().filter(|(name, _)| name != "self").map(|(_, ty)| ty).chain(bounds);
    function.short_name().split('_').any(|word| lists(FILE_WORDS, word))
        && types.any(|ty| ty.referent().path().starts_with(PATHS))
}

impl Mention {
    /// C's types are named through `libc`, too.
    fn is_harmless(&self) -> bool {
        lists(HARMLESS, &self.name) || (!self.called && (self.name.starts_with("c_") || self.name.ends_with("_t")))
    }

    fn only_reads(&self) -> bool {
        match self.path.last().map_or("", String::as_str) {
            "File" => self.name == "open",
            "fs" => lists(READS, &self.name),
            "." | "self" => lists(PATH_QUERIES, &self.name),
            _ => false,
        }
    }

    fn has_effects(&self, imported: &BTreeSet<String>) -> bool {
        let first = self.path.first().unwrap_or(&self.name);
        let globbed = imported.contains("*") && self.path.is_empty() && self.called;
        let named = match (self.path.last().map_or("", String::as_str), self.name.as_str()) {
            ("File", "open" | "create" | "create_new" | "options") => true,
            ("." | "self", "spawn" | "output" | "status") => imported.contains("Command"),
            ("." | "self", name) if lists(PATH_QUERIES, name) => imported.contains(PATHS),
            (_, name) => self.called && lists(CALLS, name),
        };
        let through_import = imported.contains(first) && (self.called || !self.path.is_empty());
        named || globbed || through_import || self.path.iter().any(|segment| lists(PLACES, segment))
    }
}

/// The names that `use` declarations take from [`PLACES`], and `*` for a glob.
pub fn imported_names(tokens: TokenStream) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    collect_imports(tokens, false, false, &mut names);
    names
}

fn collect_imports(tokens: TokenStream, in_use: bool, in_place: bool, names: &mut BTreeSet<String>) {
    let (mut using, mut within) = (in_use, in_place);
    for token in tokens {
        match &token {
            TokenTree::Group(group) => collect_imports(group.stream(), using, within, names),
            _ if is_word(&token, "use") => using = true,
            _ if is_punct(&token, ';') || is_punct(&token, ',') => (using, within) = (in_use, in_place),
            _ if within && is_punct(&token, '*') => drop(names.insert("*".into())),
            TokenTree::Ident(name) if within && name != "self" => drop(names.insert(name.to_string())),
            TokenTree::Ident(name) if using && name == "path" => drop(names.insert(PATHS.into())),
            TokenTree::Ident(name) if using && lists(PLACES, &name.to_string()) => within = true,
            _ => {}
        }
    }
}

pub fn mentions(body: TokenStream) -> Vec<Mention> {
    let mut found = BTreeSet::new();
    collect_mentions(body, &mut found);
    found.into_iter().collect()
}

fn collect_mentions(tokens: TokenStream, found: &mut BTreeSet<Mention>) {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    let punct_at = |index: usize, char: char| tokens.get(index).is_some_and(|token| is_punct(token, char));
    let mut path: Vec<String> = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let name = match token {
            TokenTree::Ident(name) => name.to_string(),
            TokenTree::Group(group) => {
                collect_mentions(group.stream(), found);
                continue;
            }
            _ => continue,
        };
        let continues = punct_at(index + 1, ':') && punct_at(index + 2, ':');
        if continues && !punct_at(index + 3, '<') {
            path.push(name);
            continue;
        }
        let mut path = std::mem::take(&mut path);
        let has_arguments = matches!(tokens.get(index + 1), Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::Parenthesis);
        let called = has_arguments || continues || punct_at(index + 1, '!');
        if index > 1 && punct_at(index - 1, '.') && !punct_at(index - 2, '.') {
            path = vec![if is_word(&tokens[index - 2], "self") { "self" } else { "." }.to_owned()];
        } else if index > 2 && punct_at(index - 1, ':') && punct_at(index - 3, '>') {
            path = vec!["_".to_owned()];
        }
        let is_field = !called && path.first().is_some_and(|first| first == "." || first == "self");
        if !is_field && !name.starts_with(char::is_uppercase) {
            found.insert(Mention { path, name, called });
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Caller {
    pub item: usize,
    /// The name that it calls could as well be that of another type's function.
    pub is_a_guess: bool,
}

/// For each item, the items that may call it.
pub fn callers(items: &[Item]) -> Vec<Vec<Caller>> {
    let mut by_name: HashMap<&str, Vec<usize>> = HashMap::new();
    items.iter().enumerate().for_each(|(index, item)| by_name.entry(&item.name).or_default().push(index));
    let mut callers = vec![Vec::new(); items.len()];
    for (caller, item) in items.iter().enumerate() {
        for mention in &item.mentions {
            let named = by_name.get(&*mention.name).map_or(&[][..], Vec::as_slice);
            let has_own = named.iter().any(|&other| items[other].owner == item.owner);
            let may_be = |callee: &Item| match mention.path.last().map_or("", String::as_str) {
                "self" | "Self" if has_own => callee.owner == item.owner,
                "self" | "." => callee.is_method || callee.owner.is_none() && !mention.called,
                generic if generic.len() == 1 || generic == "Self" => callee.owner.is_some(),
                owner if owner.starts_with(char::is_uppercase) => callee.owner.as_deref() == Some(owner),
                _ => !callee.is_method && (callee.owner.is_none() || callee.file == item.file && mention.called),
            };
            let callees: Vec<usize> = named.iter().copied().filter(|&callee| may_be(&items[callee])).collect();
            let is_a_guess = callees.iter().any(|&callee| items[callee].owner != items[callees[0]].owner);
            callees.iter().for_each(|&callee| callers[callee].push(Caller { item: caller, is_a_guess }));
        }
    }
    callers
}
