//! Serving a site through the gateway, which does all the parsing. A GET runs `query`, and any
//! other request runs `execute`.

use crate::{Field, method};

/// The method that the gateway calls. Its digit is the version of the layouts here.
pub const METHOD: &str = "http1";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request {
    pub method: String,
    /// Decoded, and without its query.
    pub path: String,
    /// Those of the query, and then those of a form.
    pub fields: Vec<(String, String)>,
    pub content_type: String,
    /// Empty for a form.
    pub body: Vec<u8>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Page {
    pub status: u16,
    pub content_type: String,
    /// Where a redirect leads, percent-encoded.
    pub location: String,
    pub body: Vec<u8>,
}

impl Request {
    /// `None` if the input is for another method.
    pub fn parse(input: &[u8]) -> Option<Self> {
        let (METHOD, mut bytes) = method::split(input) else { return None };
        let ((method, path), (fields, (content_type, body))) = Field::read(&mut bytes)?;
        Some(Self { method, path, fields, content_type, body })
    }

    pub fn into_input(self) -> Vec<u8> {
        let (Self { method, path, fields, content_type, body }, mut bytes) = (self, Vec::new());
        ((method, path), (fields, (content_type, body))).write(&mut bytes);
        method::join(METHOD, &bytes)
    }

    /// The first of that name, or empty.
    pub fn field(&self, name: &str) -> &str {
        self.fields.iter().find(|field| field.0 == name).map_or("", |field| &field.1)
    }
}

impl Page {
    /// Pass all that users wrote through [`escape`].
    pub fn html(status: u16, html: String) -> Self {
        let content_type = "text/html; charset=utf-8".into();
        Self { status, content_type, location: String::new(), body: html.into() }
    }

    pub fn redirect(location: String) -> Self {
        Self { status: 303, location, ..Self::default() }
    }

    pub fn into_output(self) -> Vec<u8> {
        let (Self { status, content_type, location, body }, mut bytes) = (self, Vec::new());
        ((status, content_type), (location, body)).write(&mut bytes);
        bytes
    }

    pub fn parse(mut output: &[u8]) -> Option<Self> {
        let ((status, content_type), (location, body)) = Field::read(&mut output)?;
        output.is_empty().then_some(Self { status, content_type, location, body })
    }
}

/// Makes text safe between tags, and in a quoted attribute.
pub fn escape(text: &str) -> String {
    let mut html = String::new();
    for character in text.chars() {
        match character {
            '&' | '<' | '>' | '"' | '\'' => html += &format!("&#{};", u32::from(character)),
            _ => html.push(character),
        }
    }
    html
}
