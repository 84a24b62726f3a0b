//! Which functions may touch files, processes or the network.
//!
//! They are left out even where a sandbox is at hand, because the test of a finding runs outside it. Calls are matched
//! by name, so the answer errs towards yes. Only a mere read is not passed on through a name that several types share,
//! or one method that reads the time zone would rule out a whole library.

use super::calls::Mention;
use super::literals::Literals;
use super::outline::{is_punct, is_word};
use crate::harden::builtin::rust::api::Function;
use proc_macro2::{TokenStream, TokenTree};
use std::collections::BTreeSet;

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
    let (mut using, mut within, mut in_os) = (in_use, in_place, false);
    for token in tokens {
        let follows_os = in_os;
        in_os = is_word(&token, "os") || (in_os && is_punct(&token, ':'));
        match &token {
            // `std::os::windows` is not the crate of that name.
            TokenTree::Ident(_) if follows_os && !within => {}
            TokenTree::Group(group) => collect_imports(group.stream(), using, within, names),
            _ if is_word(&token, "use") => using = true,
            _ if is_punct(&token, ';') || is_punct(&token, ',') => (using, within) = (in_use, in_place),
            _ if within && is_punct(&token, '*') => _ = names.insert("*".into()),
            TokenTree::Ident(name) if within && name != "self" => _ = names.insert(name.to_string()),
            TokenTree::Ident(name) if using && name == "path" => _ = names.insert(PATHS.into()),
            TokenTree::Ident(name) if using && lists(PLACES, &name.to_string()) => within = true,
            _ => {}
        }
    }
}
