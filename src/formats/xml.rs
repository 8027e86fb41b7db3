//! XML as an owned tree, without comments or layout, so that two versions can be compared.

use std::collections::BTreeMap;

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Element {
    pub name: String,
    pub attributes: BTreeMap<String, String>,
    pub text: String,
    pub children: Vec<Element>,
}

impl Element {
    pub fn parse(text: &str) -> Option<Self> {
        fn convert(node: roxmltree::Node) -> Element {
            Element {
                name: node.tag_name().name().into(),
                attributes: node
                    .attributes()
                    .map(|attribute| (attribute.name().into(), attribute.value().into()))
                    .collect(),
                text: node
                    .children()
                    .filter(roxmltree::Node::is_text)
                    .filter_map(|text| text.text())
                    .collect::<String>()
                    .trim()
                    .into(),
                children: node.children().filter(roxmltree::Node::is_element).map(convert).collect(),
            }
        }
        Some(convert(document(text).ok()?.root_element()))
    }

    pub fn attribute(&self, name: &str) -> &str {
        self.attributes.get(name).map_or("", String::as_str)
    }

    /// The elements at a path of names, such as `build/plugins/plugin`.
    pub fn at(&self, path: &str) -> Vec<&Self> {
        path.split('/').fold(vec![self], |found, name| {
            found.into_iter().flat_map(|parent| &parent.children).filter(|child| child.name == name).collect()
        })
    }

    pub fn text_at(&self, path: &str) -> &str {
        self.at(path).first().map_or("", |element| &element.text)
    }

    /// This element and all below it, in the order of the text.
    pub fn all(&self) -> Vec<&Self> {
        std::iter::once(self).chain(self.children.iter().flat_map(Self::all)).collect()
    }

    pub fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Self> {
        self.all().into_iter().filter(move |element| element.name == name)
    }

    pub fn take(&mut self, name: &str) -> Vec<Self> {
        self.children.extract_if(.., |child| child.name == name).collect()
    }
}

pub fn document(text: &str) -> Result<roxmltree::Document<'_>, roxmltree::Error> {
    let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
    roxmltree::Document::parse_with_options(text.trim_start(), options)
}

/// Replaces each `<open>name<close>` that `value` knows, also within the replacements.
pub fn interpolate(text: &str, (open, close): (&str, char), value: &dyn Fn(&str) -> Option<String>) -> String {
    let mut text = text.to_owned();
    // Bounded, since properties can refer to each other in a circle.
    for _ in 0..8 {
        let mut pieces = text.split(open);
        let mut replaced = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let known = piece.split_once(close).and_then(|(name, rest)| Some(value(name)? + rest));
            replaced += &known.unwrap_or_else(|| format!("{open}{piece}"));
        }
        if replaced == text || replaced.len() > 1 << 16 {
            break;
        }
        text = replaced;
    }
    text
}
