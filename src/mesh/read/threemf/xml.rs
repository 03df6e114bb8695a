//! Streaming traversal of an XML document.

use std::str::FromStr;

use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};

use crate::mesh::read::error::ParseResult;
use crate::mesh::read::text;

/// Calls `visit` with each element of `xml` and its depth below the root, in document order. `visit`
/// returns whether to visit the element's children.
pub fn visit_elements(
    xml: &str,
    mut visit: impl FnMut(&Element, usize) -> ParseResult<bool>,
) -> ParseResult<()> {
    let mut reader = quick_xml::Reader::from_str(xml);
    let mut depth = 0;
    loop {
        match reader.read_event().map_err(format_xml_error)? {
            Event::Start(start) => {
                let remainder = xml.get(reader.buffer_position() as usize..).unwrap_or_default();
                let element = Element { start, remainder };
                if visit(&element, depth)? {
                    depth += 1;
                } else {
                    reader.read_to_end(element.start.name()).map_err(format_xml_error)?;
                }
            }
            Event::Empty(start) => {
                visit(&Element { start, remainder: "" }, depth)?;
            }
            Event::End(_) => depth -= 1,
            Event::Eof if depth == 0 => return Ok(()),
            Event::Eof => return Err("the XML is truncated".into()),
            _ => {}
        }
    }
}

fn format_xml_error(error: quick_xml::Error) -> String {
    format!("the XML is invalid: {error}")
}

pub struct Element<'a> {
    start: BytesStart<'a>,
    /// The document after the start tag; empty for a self-closing element.
    remainder: &'a str,
}

impl Element<'_> {
    /// Returns the character data before the first child or the end tag.
    pub fn get_content(&self) -> &str {
        self.remainder.split('<').next().unwrap_or_default().trim()
    }

    /// The namespace prefix, which may be empty.
    pub fn prefix(&self) -> &str {
        self.start.name().0.split_once(':').map_or("", |(prefix, _)| prefix)
    }

    /// The name without its namespace prefix.
    pub fn local_name(&self) -> &str {
        let name = self.start.name().0;
        name.split_once(':').map_or(name, |(_, local_name)| local_name)
    }

    /// Returns an attribute's value. A `name` that starts with a colon matches under any prefix.
    pub fn get_attribute(&self, name: &str) -> Option<String> {
        let mut attributes = self.start.attributes();
        let attribute = attributes.with_checks(false).map_while(Result::ok).find(|attribute| {
            attribute.key.0 == name || name.starts_with(':') && attribute.key.0.ends_with(name)
        })?;
        Some(attribute.normalized_value(XmlVersion::Implicit1_0).ok()?.trim().to_owned())
    }

    /// Parses the required integer attribute `name`.
    pub fn parse_integer<T: FromStr + Copy + Default>(&self, name: &str) -> ParseResult<T> {
        self.parse_attributes([name], |value| value.parse().ok()).map(|[value]| value)
    }

    /// Parses the required attributes `names` in one pass over the element.
    pub fn parse_attributes<T: Copy + Default, const N: usize>(
        &self,
        names: [&str; N],
        parse_value: impl Fn(&str) -> Option<T>,
    ) -> ParseResult<[T; N]> {
        let mut values = [None; N];
        for attribute in self.start.attributes().with_checks(false).map_while(Result::ok) {
            if let Some(index) = names.iter().position(|name| *name == attribute.key.0) {
                values[index] = parse_value(attribute.value.trim_ascii());
            }
        }
        if let Some(index) = values.iter().position(Option::is_none) {
            let tag = text::quote(self.start.as_bytes());
            return Err(format!("element {tag} has no valid {} attribute", names[index]));
        }
        Ok(values.map(Option::unwrap_or_default))
    }
}
