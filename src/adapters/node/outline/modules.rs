//! Imports and exports, of ES modules and of CommonJS.

use oxc_ast::ast::{
    BindingPattern, Declaration, ExportDefaultDeclarationKind, Expression, ImportDeclarationSpecifier,
    ModuleDeclaration, ObjectPropertyKind, PropertyKind, Statement, VariableDeclarator,
};

use super::{EXPORTED, Reader, code};
use crate::analysis::symbols::outline::{Kind, Reference, Use, mix};

/// What `module.exports` is set to, when that is not a plain object.
pub const ALL_EXPORTS: &str = "export =";

impl Reader {
    /// Imports and functions can be named before their statements.
    pub(super) fn hoist(&mut self, statement: &Statement) {
        let declaration = match statement {
            Statement::ImportDeclaration(import) => {
                return self
                    .bound
                    .extend(import.specifiers.iter().flatten().map(|specifier| specifier.local().name.to_string()));
            }
            Statement::ExportDeclaration(export) => Some(&export.declaration),
            _ => statement.as_declaration(),
        };
        if let Some(Declaration::FunctionDeclaration(function)) = declaration {
            self.bound.extend(function.id.as_ref().map(|id| id.name.to_string()));
        }
    }

    fn alias(&mut self, name: &str, meaning: Reference) {
        let index = self.outline.define(name, Kind::Alias, None);
        let alias = &mut self.outline.definitions[index];
        mix(&mut alias.header, &meaning);
        alias.aliases.push(meaning);
    }

    fn export(&mut self, name: &str, local: &str) {
        self.mentioned.insert(local.into());
        self.alias(&format!("{EXPORTED}{name}"), Reference::local(vec![local.into()], Use::Uses));
    }

    /// Binds `name` to one export of a module, or with none to all of it.
    fn import(&mut self, name: &str, specifier: &str, export: Option<&str>) {
        let meaning = Reference {
            module: Some(specifier.into()),
            path: Vec::from_iter(export.map(String::from)),
            usage: Use::Uses,
        };
        self.outline.top().references.push(Reference { usage: Use::Loads, ..meaning.clone() });
        self.alias(name, meaning);
    }

    /// Only a type checker sees it, and to that any change of the file is a change.
    fn typing(&mut self, text: String) {
        let index = self.outline.define("import type", Kind::Alias, None);
        mix(&mut self.outline.definitions[index].header, text);
    }

    pub(super) fn module_declaration(&mut self, declaration: &ModuleDeclaration) {
        match declaration {
            ModuleDeclaration::ImportDeclaration(import) if import.import_kind.is_type() => {
                self.typing(code(&**import))
            }
            ModuleDeclaration::ExportFromDeclaration(export) if export.export_kind.is_type() => {
                self.typing(code(&**export))
            }
            ModuleDeclaration::ExportAllDeclaration(export) if export.export_kind.is_type() => {
                self.typing(code(&**export))
            }
            ModuleDeclaration::TSNamespaceExportDeclaration(export) => self.typing(code(&**export)),
            ModuleDeclaration::ImportDeclaration(import) => {
                let source = import.source.value.as_str();
                if import.with_clause.is_some()
                    || import.phase.is_some()
                    || import.specifiers.as_ref().is_none_or(|all| all.is_empty())
                {
                    self.outline.add_effect(code(&**import));
                }
                self.outline.top().references.push(Reference::module(source, Use::Loads));
                for specifier in import.specifiers.iter().flatten() {
                    match specifier {
                        ImportDeclarationSpecifier::ImportSpecifier(named) if named.import_kind.is_type() => {
                            self.typing(format!("{} {} {source}", named.imported, named.local))
                        }
                        ImportDeclarationSpecifier::ImportSpecifier(named) => {
                            self.import(&named.local.name, source, Some(&named.imported.name()))
                        }
                        ImportDeclarationSpecifier::ImportDefaultSpecifier(default) => {
                            self.import(&default.local.name, source, Some("default"))
                        }
                        ImportDeclarationSpecifier::ImportNamespaceSpecifier(all) => {
                            self.import(&all.local.name, source, None)
                        }
                    }
                }
            }
            ModuleDeclaration::ExportFromDeclaration(export) => {
                for named in &export.specifiers {
                    if named.export_kind.is_type() {
                        self.typing(code(named) + &export.source.value);
                    } else {
                        self.import(
                            &format!("{EXPORTED}{}", named.exported.name()),
                            &export.source.value,
                            Some(&named.local.name()),
                        );
                    }
                }
            }
            ModuleDeclaration::ExportAllDeclaration(export) => match &export.exported {
                Some(name) => self.import(&format!("{EXPORTED}{}", name.name()), &export.source.value, None),
                None => {
                    self.outline.top().references.push(Reference::module(&export.source.value, Use::Loads));
                    self.outline.stars.push(export.source.value.to_string());
                }
            },
            ModuleDeclaration::ExportNamedDeclaration(export) => {
                export.specifiers.iter().for_each(|named| self.export(&named.exported.name(), &named.local.name()))
            }
            ModuleDeclaration::ExportDeclaration(export) => {
                self.declaration(&export.declaration).iter().for_each(|name| self.export(name, name))
            }
            ModuleDeclaration::ExportDefaultDeclaration(export) => self.export_default(&export.declaration),
            ModuleDeclaration::TSExportAssignment(export) => self.replace_exports(&export.expression),
        }
    }

    fn export_default(&mut self, declaration: &ExportDefaultDeclarationKind) {
        let mut name = "default";
        match declaration {
            ExportDefaultDeclarationKind::FunctionDeclaration(function) => {
                name = function.id.as_ref().map_or(name, |id| id.name.as_str());
                self.function(name, None, function);
                self.bound.insert(name.into());
            }
            ExportDefaultDeclarationKind::ClassDeclaration(class) => {
                name = class.id.as_ref().map_or(name, |id| id.name.as_str());
                self.class(name, class);
            }
            _ => match declaration.as_expression() {
                Some(value) => _ = self.value(name, None, value),
                None => return self.typing(code(declaration)),
            },
        }
        self.export("default", name);
    }

    pub(super) fn replace_exports(&mut self, value: &Expression) {
        let named = |property: &ObjectPropertyKind| {
            property
                .as_property()
                .filter(|property| property.kind == PropertyKind::Init)?
                .key
                .static_name()
                .map(String::from)
        };
        if let Expression::ObjectExpression(object) = value
            && let Some(names) = object.properties.iter().map(named).collect::<Option<Vec<_>>>()
        {
            for (name, property) in
                names.iter().zip(object.properties.iter().filter_map(ObjectPropertyKind::as_property))
            {
                self.value(&format!("{EXPORTED}{name}"), None, &property.value);
            }
        } else {
            self.value(ALL_EXPORTS, None, value);
        }
    }

    /// Takes `const a = require('a')` and `const { b } = require('a')`.
    pub(super) fn required(&mut self, variable: &VariableDeclarator) -> bool {
        let Some(Expression::CallExpression(call)) = &variable.init else { return false };
        let Some(specifier) = call.common_js_require().map(|specifier| specifier.value.as_str()) else { return false };
        let bindings = match &variable.id {
            BindingPattern::BindingIdentifier(name) => Some(vec![(name.name, None)]),
            BindingPattern::ObjectPattern(object) if object.rest.is_none() => object
                .properties
                .iter()
                .map(|property| {
                    Some((
                        property
                            .value
                            .get_binding_identifier()
                            .filter(|_| property.value.is_binding_identifier())?
                            .name,
                        Some(property.key.static_name()?),
                    ))
                })
                .collect(),
            _ => None,
        };
        bindings.iter().flatten().for_each(|(name, export)| self.import(name, specifier, export.as_deref()));
        bindings.is_some_and(|bindings| !bindings.is_empty())
    }
}
