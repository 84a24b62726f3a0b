//! Go-specific queries on the canonical tree.

use crate::seal::core::{Kind, Node};

impl Node {
    /// The import path and the name of `package.Name`. For a name of the same package, the path is empty.
    pub(super) fn outer_name(&self) -> Option<(&str, &str)> {
        match self.kind {
            Kind::Name if self.binding.is_none() && self.text != "_" => Some(("", &self.text)),
            Kind::Member if self.children[0].kind == Kind::Import => Some((&self.children[0].text, &self.text)),
            _ => None,
        }
    }

    /// The same for the function of a call, without its type arguments.
    pub(super) fn called(&self) -> Option<(&str, &str)> {
        let callee = self.child_of(Kind::Call, 0)?;
        callee.child_of(Kind::Index, 0).unwrap_or(callee).outer_name()
    }

    /// Whether this is `object.method(…)`.
    pub(super) fn calls_on(&self, object: &str, method: &str) -> bool {
        self.callee_name() == method && self.receiver().and_then(Self::name) == Some(object)
    }

    /// The name of the type of a parameter or an embedded field, without `*`, package or type arguments.
    pub(super) fn type_name(&self) -> &str {
        match self.kind {
            Kind::Parameter | Kind::Keyword | Kind::Unary | Kind::Index => self.children[0].type_name(),
            _ => &self.text,
        }
    }

    /// The nodes from here down that satisfy `wanted`, outermost only, and not inside function literals.
    pub(super) fn outside_closures(&self, wanted: impl Fn(&Self) -> bool) -> Vec<&Self> {
        let mut found = Vec::new();
        self.visit(&mut |node| {
            found.extend(wanted(node).then_some(node));
            !wanted(node) && node.kind != Kind::Lambda
        });
        found
    }
}
