//! Converts statements, declarations and classes to the canonical tree, in which each statement declares or imports one
//! name.

use super::lower::{Lowering, node};
use crate::seal::core::{Kind, Node};
use oxc_ast::ast::{
    Class, ClassElement, Declaration, Decorator, Directive, ExportDefaultDeclarationKind, ExportSpecifier,
    ForStatementInit, ForStatementLeft, ImportDeclaration, ImportDeclarationSpecifier, Statement, StringLiteral,
    TSModuleReference, TSNamespaceDeclaration, TSNamespaceDeclarationBody, VariableDeclaration,
};
use oxc_span::GetSpan;

impl Lowering<'_> {
    pub(super) fn block(&self, at: &impl GetSpan, directives: &[Directive<'_>], body: &[Statement<'_>]) -> Node {
        let directives =
            directives.iter().map(|it| node(it, Kind::Statement, "", [node(it, Kind::Text, &it.directive, [])]));
        self.nested(at, || node(at, Kind::Block, "", directives.chain(body.iter().flat_map(|it| self.statement(it)))))
    }

    /// The body of a branch or a loop, with or without braces.
    fn braced(&self, body: &Statement<'_>) -> Node {
        match body {
            Statement::BlockStatement(it) => self.block(body, &[], &it.body),
            _ => self.block(body, &[], std::slice::from_ref(body)),
        }
    }

    fn statement(&self, at: &Statement<'_>) -> Vec<Node> {
        let make = |kind, text: &str, children: Vec<Node>| vec![node(at, kind, text, children)];
        let word = |text: &str| node(at, Kind::Token, text, []);
        let each = |text: &str, left: &ForStatementLeft<'_>, right, body| {
            let target = match left {
                ForStatementLeft::VariableDeclaration(it) => self.variables(it),
                _ => vec![node(left, Kind::Target, "", [self.target(left.to_assignment_target())])],
            };
            make(Kind::Loop, text, [target, vec![self.lower(right), self.braced(body)]].concat())
        };
        match at {
            Statement::ExpressionStatement(it) => make(Kind::Statement, "", vec![self.lower(&it.expression)]),
            Statement::BlockStatement(_) => vec![self.braced(at)],
            Statement::EmptyStatement(_) | Statement::TSNamespaceExportDeclaration(_) => Vec::new(),
            Statement::DebuggerStatement(_) => vec![word("debugger")],
            Statement::ReturnStatement(it) => make(Kind::Jump, "return", self.all(&it.argument)),
            Statement::ThrowStatement(it) => make(Kind::Jump, "throw", vec![self.lower(&it.argument)]),
            Statement::BreakStatement(it) => {
                make(Kind::Jump, "break", it.label.iter().map(|it| word(&it.name)).collect())
            }
            Statement::ContinueStatement(it) => {
                make(Kind::Jump, "continue", it.label.iter().map(|it| word(&it.name)).collect())
            }
            Statement::IfStatement(it) => {
                let branches = [&it.consequent].into_iter().chain(&it.alternate).map(|branch| self.braced(branch));
                make(Kind::If, "", [self.lower(&it.test)].into_iter().chain(branches).collect())
            }
            Statement::ForInStatement(it) => each("in", &it.left, &it.right, &it.body),
            Statement::ForOfStatement(it) => each(if it.r#await { "await" } else { "" }, &it.left, &it.right, &it.body),
            Statement::ForStatement(it) => {
                let start = match &it.init {
                    Some(ForStatementInit::VariableDeclaration(it)) => self.variables(it),
                    start => self.all(start.as_ref().and_then(|it| it.as_expression())),
                };
                let clauses = [start, self.all(&it.test), self.all(&it.update)].map(|it| node(at, Kind::Group, "", it));
                make(Kind::Other, "for", clauses.into_iter().chain([self.braced(&it.body)]).collect())
            }
            Statement::WhileStatement(it) => {
                make(Kind::Other, "while", vec![self.lower(&it.test), self.braced(&it.body)])
            }
            Statement::DoWhileStatement(it) => {
                make(Kind::Other, "do", vec![self.braced(&it.body), self.lower(&it.test)])
            }
            Statement::WithStatement(it) => {
                make(Kind::Other, "with", vec![self.lower(&it.object), self.braced(&it.body)])
            }
            Statement::LabeledStatement(it) => {
                make(Kind::Other, "label", vec![word(&it.label.name), self.braced(&it.body)])
            }
            Statement::SwitchStatement(it) => {
                let cases = it.cases.iter().map(|case| {
                    let mut body = self.block(case, &[], &case.consequent);
                    body.span.start =
                        case.consequent.first().map_or(body.span.end, |first| first.span().start as usize);
                    node(case, Kind::Other, "case", self.all(&case.test).into_iter().chain([body]))
                });
                make(Kind::Other, "switch", [self.lower(&it.discriminant)].into_iter().chain(cases).collect())
            }
            Statement::TryStatement(it) => {
                let handler = it.handler.as_ref().map(|it| {
                    let target = node(&**it, Kind::Target, "", it.param.iter().map(|it| self.pattern(&it.pattern)));
                    node(&**it, Kind::Other, "catch", [target, self.block(&*it.body, &[], &it.body.body)])
                });
                let finalizer = it.finalizer.as_ref().map(|it| self.block(&**it, &[], &it.body));
                make(
                    Kind::Other,
                    "try",
                    [self.block(&*it.block, &[], &it.block.body)].into_iter().chain(handler).chain(finalizer).collect(),
                )
            }
            Statement::ImportDeclaration(it) => imports(it),
            Statement::ExportDeclaration(it) => exported(self.declaration(&it.declaration), None),
            Statement::ExportNamedDeclaration(it) if it.export_kind.is_value() => exports(&it.specifiers, None),
            Statement::ExportFromDeclaration(it) if it.export_kind.is_value() => {
                exports(&it.specifiers, Some(&it.source))
            }
            Statement::ExportAllDeclaration(it) if it.export_kind.is_value() => {
                let name = it.exported.as_ref().map(|name| name.name());
                make(Kind::Export, name.as_deref().unwrap_or("*"), vec![import(at, "", &it.source, None)])
            }
            Statement::ExportNamedDeclaration(_)
            | Statement::ExportFromDeclaration(_)
            | Statement::ExportAllDeclaration(_) => Vec::new(),
            Statement::ExportDefaultDeclaration(it) => match &it.declaration {
                ExportDefaultDeclarationKind::FunctionDeclaration(it) => {
                    exported(Vec::from_iter(self.function(it, Kind::Function)), Some("default"))
                }
                ExportDefaultDeclarationKind::ClassDeclaration(it) => exported(vec![self.class(it)], Some("default")),
                ExportDefaultDeclarationKind::TSInterfaceDeclaration(_) => Vec::new(),
                value => make(Kind::Export, "default", vec![self.lower(value.to_expression())]),
            },
            Statement::TSExportAssignment(it) => make(Kind::Export, "*", vec![self.lower(&it.expression)]),
            _ => self.declaration(at.to_declaration()),
        }
    }

    fn declaration(&self, at: &Declaration<'_>) -> Vec<Node> {
        let define = |keyword: &str, name: &str, value: Node| {
            vec![node(at, Kind::Define, keyword, [node(at, Kind::Target, "", [node(at, Kind::Name, name, [])]), value])]
        };
        match at {
            _ if at.declare() => Vec::new(),
            Declaration::VariableDeclaration(it) => self.variables(it),
            Declaration::FunctionDeclaration(it) => Vec::from_iter(self.function(it, Kind::Function)),
            Declaration::ClassDeclaration(it) => vec![self.class(it)],
            Declaration::TSEnumDeclaration(it) => {
                let members = it
                    .body
                    .members
                    .iter()
                    .map(|it| node(it, Kind::Keyword, &it.id.static_name(), self.all(&it.initializer)));
                define("enum", &it.id.name, node(at, Kind::Group, "", members))
            }
            Declaration::TSNamespaceDeclaration(it) => define("namespace", &it.id.name, self.namespace(it)),
            Declaration::TSImportEqualsDeclaration(it) if it.import_kind.is_value() => match &it.module_reference {
                TSModuleReference::ExternalModuleReference(from) => {
                    vec![import(at, &it.id.name, &from.expression, None)]
                }
                alias => {
                    let steps = self.source(alias).split('.').map(|step| node(alias, Kind::Name, step.trim(), []));
                    define("import", &it.id.name, node(alias, Kind::Group, "", steps))
                }
            },
            _ => Vec::new(),
        }
    }

    fn namespace(&self, at: &TSNamespaceDeclaration<'_>) -> Node {
        match &at.body {
            TSNamespaceDeclarationBody::TSModuleBlock(it) => self.block(&**it, &it.directives, &it.body),
            TSNamespaceDeclarationBody::TSNamespaceDeclaration(it) => {
                self.nested(at, || node(at, Kind::Keyword, &it.id.name, [self.namespace(it)]))
            }
        }
    }

    fn variables(&self, at: &VariableDeclaration<'_>) -> Vec<Node> {
        let keyword = at.kind.as_str().replace("let", "const");
        let define = |it: &oxc_ast::ast::VariableDeclarator<'_>| {
            let value = it.init.as_ref().map_or_else(|| node(it, Kind::Absent, "", []), |value| self.lower(value));
            let whole = if at.declarations.len() == 1 { at.span } else { it.span };
            node(&whole, Kind::Define, &keyword, [node(&it.id, Kind::Target, "", [self.pattern(&it.id)]), value])
        };
        at.declarations.iter().map(define).collect()
    }

    pub(super) fn decorators(&self, decorators: &[Decorator<'_>]) -> Vec<Node> {
        self.all(decorators.iter().map(|it| &it.expression))
    }

    pub(super) fn class(&self, at: &Class<'_>) -> Node {
        let members = at.body.body.iter().filter_map(|member| {
            let (word, key, value, decorators) = match member {
                ClassElement::StaticBlock(it) => return Some(self.block(member, &[], &it.body)),
                ClassElement::MethodDefinition(it) => {
                    let word = if it.kind.is_set() {
                        "set"
                    } else if it.kind.is_accessor() {
                        "get"
                    } else {
                        "method"
                    };
                    (
                        word,
                        self.key(&it.key, it.computed),
                        Some(self.function(&it.value, Kind::Lambda)?),
                        &it.decorators,
                    )
                }
                _ if member.is_ts_empty_body_function() || member.is_abstract() => return None,
                ClassElement::PropertyDefinition(it) if !it.declare => {
                    ("field", self.key(&it.key, it.computed), self.all(&it.value).pop(), &it.decorators)
                }
                ClassElement::AccessorProperty(it) => {
                    ("accessor", self.key(&it.key, it.computed), self.all(&it.value).pop(), &it.decorators)
                }
                _ => return None,
            };
            let word = if member.r#static() { format!("static {word}") } else { word.to_owned() };
            let value = value.unwrap_or_else(|| node(member, Kind::Absent, "", []));
            Some(node(member, Kind::Pair, &word, [key, value].into_iter().chain(self.decorators(decorators))))
        });
        let bases = self.all(at.heritage.as_ref().map(|it| &it.expression));
        let groups = [self.decorators(&at.decorators), bases].map(|it| node(at, Kind::Group, "", it));
        let name = at.id.as_ref().map_or("", |id| id.name.as_str());
        node(at, Kind::Class, name, groups.into_iter().chain([node(&*at.body, Kind::Block, "", members)]))
    }
}

fn import(at: &impl GetSpan, local: &str, from: &StringLiteral<'_>, export: Option<&str>) -> Node {
    let export = export.map(|name| node(at, Kind::Token, name, []));
    node(at, Kind::Import, local, [node(from, Kind::Text, &from.value, [])].into_iter().chain(export))
}

fn imports(at: &ImportDeclaration<'_>) -> Vec<Node> {
    let lower = |specifier: &ImportDeclarationSpecifier<'_>| match specifier {
        // Some compilers still load the module.
        ImportDeclarationSpecifier::ImportSpecifier(it) if it.import_kind.is_type() => {
            import(at, "", &at.source, Some("type"))
        }
        ImportDeclarationSpecifier::ImportSpecifier(it) => {
            import(at, &it.local.name, &at.source, Some(&it.imported.name()))
        }
        ImportDeclarationSpecifier::ImportDefaultSpecifier(it) => {
            import(at, &it.local.name, &at.source, Some("default"))
        }
        ImportDeclarationSpecifier::ImportNamespaceSpecifier(it) => import(at, &it.local.name, &at.source, None),
    };
    match at.specifiers.as_ref().filter(|specifiers| !specifiers.is_empty()) {
        _ if at.import_kind.is_type() => Vec::new(),
        Some(specifiers) => specifiers.iter().map(lower).collect(),
        None => vec![import(at, "", &at.source, None)],
    }
}

fn exports(specifiers: &[ExportSpecifier<'_>], from: Option<&StringLiteral<'_>>) -> Vec<Node> {
    let lower = |it: &ExportSpecifier<'_>| {
        let name = it.local.name();
        let value =
            from.map_or_else(|| node(&it.local, Kind::Name, &name, []), |from| import(it, "", from, Some(&name)));
        node(it, Kind::Export, &it.exported.name(), [value])
    };
    specifiers.iter().filter(|it| it.export_kind.is_value()).map(lower).collect()
}

/// `declarations`, each followed by the exports of its names. One without a name is the value of its export.
fn exported(declarations: Vec<Node>, under: Option<&str>) -> Vec<Node> {
    let with_exports = |declaration: Node| {
        let export = |name: &str, value: Node| declaration.replaced(Kind::Export, under.unwrap_or(name), vec![value]);
        if declaration.is_definition() && declaration.text.is_empty() {
            return vec![export("", declaration.clone())];
        }
        let names = declaration.bound_names().into_iter();
        let exports = names.map(|name| export(name, declaration.replaced(Kind::Name, name, Vec::new())));
        [declaration.clone()].into_iter().chain(exports).collect()
    };
    declarations.into_iter().flat_map(with_exports).collect()
}
