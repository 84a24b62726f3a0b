//! Which functions may call which, as far as their names tell.

use super::outline::{Item, is_punct, is_word};
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use std::collections::{BTreeSet, HashMap};

/// A name in a body that may be that of a function.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mention {
    /// `self` for a method of the receiver, `.` for any other method, or the path before the name.
    pub path: Vec<String>,
    pub name: String,
    pub called: bool,
    /// A parameter hides any function of its name.
    is_a_param: bool,
}

pub fn mentions(signature: &[TokenTree], body: TokenStream) -> Vec<Mention> {
    let mut found = BTreeSet::new();
    collect_mentions(body, &mut found);
    let params = param_names(signature);
    let mark = |mention: Mention| Mention {
        is_a_param: mention.path.is_empty() && !mention.called && params.contains(&mention.name),
        ..mention
    };
    found.into_iter().map(mark).collect()
}

fn param_names(signature: &[TokenTree]) -> BTreeSet<String> {
    let list = signature.iter().find_map(|token| match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::Parenthesis => Some(group.stream()),
        _ => None,
    });
    let tokens = Vec::from_iter(list.into_iter().flatten());
    let named = tokens.windows(3).filter(|three| is_punct(&three[1], ':') && !is_punct(&three[2], ':'));
    named.map(|three| three[0].to_string()).collect()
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
            path = vec![type_with_arguments(&tokens[..index - 2]).unwrap_or_else(|| "_".to_owned())];
        }
        let is_field = !called && path.first().is_some_and(|first| first == "." || first == "self");
        if !is_field && !name.starts_with(char::is_uppercase) {
            found.insert(Mention { path, name, called, is_a_param: false });
        }
    }
}

/// `Name`, if the tokens end in `Name::<…>`.
fn type_with_arguments(tokens: &[TokenTree]) -> Option<String> {
    let mut depth = 0;
    let opening = tokens.iter().rposition(|token| {
        depth += i32::from(is_punct(token, '>')) - i32::from(is_punct(token, '<'));
        depth == 0
    });
    match &tokens[..opening?] {
        [.., TokenTree::Ident(name), one, two] if is_punct(one, ':') && is_punct(two, ':') => Some(name.to_string()),
        _ => None,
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
        for mention in item.mentions.iter().filter(|mention| !mention.is_a_param) {
            let named = by_name.get(&*mention.name).map_or(&[][..], Vec::as_slice);
            let has_own = named.iter().any(|&other| items[other].owner == item.owner);
            let may_be = |callee: &Item| match mention.path.last().map_or("", String::as_str) {
                "self" | "Self" if has_own => callee.owner == item.owner,
                "self" | "." => callee.is_method || callee.owner.is_none() && !mention.called,
                "Self" if item.owner.is_some() && !item.is_for_any_type => callee.is_for_any_type,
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
