//! Rows of captioned thumbnails as self-contained HTML.

use base64::prelude::{BASE64_STANDARD, Engine};
use quick_xml::escape::escape;

use super::highlight::{QuerySamples, highlight_model};
use super::thumbnail::{Tint, render_highlights, render_model};
use crate::database::StoredModel;
use crate::error::Result;
use crate::mesh::Mesh;
use crate::models::file_status::is_missing;
use crate::models::meshes::try_load_mesh;
use crate::part_search::Placement;

/// Every rule is scoped to one class, so that a fragment can be embedded in another page.
pub(super) const STYLE: &str = "<style>\
.shapedb{font:13px/1.35 system-ui,sans-serif;color:#1c2430;background:#fff}\
.shapedb section{display:flex;gap:14px;padding:12px 0;border-top:1px solid #d5dae1}\
.shapedb section>div{display:flex;flex-wrap:wrap;gap:10px;padding-left:14px;border-left:1px solid #d5dae1}\
.shapedb figure{flex:none;width:160px;margin:0;overflow-wrap:anywhere}\
.shapedb img{display:block;width:160px;height:160px}\
.shapedb b,.shapedb small,.shapedb span{display:block;unicode-bidi:isolate}\
.shapedb small{color:#5d6878}</style>";
/// A caption shows this many characters from the end of a directory, which is about two lines. The
/// tooltip has the full path.
const MAX_DIRECTORY_CHARS: usize = 49;

/// A thumbnail with its caption.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReportItem {
    /// A key or a path.
    pub name: String,
    /// The lines of text under the name.
    pub notes: Vec<String>,
    /// The thumbnail as a PNG file; empty if there is none.
    pub png: Vec<u8>,
}

impl ReportItem {
    /// Creates an item without a thumbnail.
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    /// Renders `mesh` along its principal axes, so that copies look alike in any pose.
    pub fn from_mesh(name: &str, mesh: &Mesh) -> Result<Self> {
        Ok(Self { png: render_model(mesh)?, ..Self::new(name) })
    }

    /// Renders a stored model. If `part` is given, the model's surface is highlighted where the part
    /// lies at its placement. A note reports a missing file, or a mesh that cannot be loaded.
    pub fn from_model(model: &StoredModel, part: Option<(&Mesh, &Placement)>) -> Result<Self> {
        Self::render_stored_model(model, |mesh| {
            let Some((part, placement)) = part else { return render_model(mesh) };
            let correspondences = QuerySamples::new(part).find_correspondences(mesh, &[*placement]);
            render_highlights(mesh, &highlight_model(&correspondences), Tint::Placed)
        })
    }

    /// Creates the item of `model`, with the PNG file that `render` returns for its mesh.
    pub(super) fn render_stored_model(
        model: &StoredModel,
        render: impl FnOnce(&Mesh) -> Result<Vec<u8>>,
    ) -> Result<Self> {
        let mut item = Self::new(model.key());
        if is_missing(model) {
            item = item.with_note("file is missing");
        }
        let mesh = match try_load_mesh(model)? {
            Ok(mesh) => mesh,
            Err(reason) => return Ok(item.with_note(reason)),
        };
        item.png = render(&mesh)?;
        Ok(item)
    }

    /// Appends a line to the caption.
    pub fn with_note(mut self, note: impl ToString) -> Self {
        self.notes.push(note.to_string());
        self
    }

    pub(super) fn to_html(&self) -> String {
        let (directory, file_name) = self.name.rsplit_once(['/', '\\']).unwrap_or(("", &self.name));
        let directory = escape(abbreviate_directory(directory));
        let file_name = escape(file_name);
        let tooltip = escape(&self.name);
        let image = if self.png.is_empty() {
            String::new()
        } else {
            let data = BASE64_STANDARD.encode(&self.png);
            format!("<img alt=\"{file_name}\" src=\"data:image/png;base64,{data}\">")
        };
        let notes = self.notes.iter().map(|note| format!("<span>{}</span>", escape(note)));
        let notes: String = notes.collect();
        format!(
            "<figure title=\"{tooltip}\">{image}<figcaption><b>{file_name}</b>{notes}\
             <small>{directory}</small></figcaption></figure>"
        )
    }
}

fn abbreviate_directory(directory: &str) -> String {
    match directory.char_indices().nth_back(MAX_DIRECTORY_CHARS - 1) {
        Some((offset, _)) if offset > 0 => format!("…{}", &directory[offset..]),
        _ => directory.to_owned(),
    }
}

/// Rows of items. The first item of each row is set apart: a query, or the reference of a group.
///
/// ```no_run
/// use shapedb::report::{HtmlReport, ReportItem};
///
/// let item = ReportItem::from_mesh("bracket", &shapedb::Mesh::read("bracket.stl")?)?;
/// let html = HtmlReport { rows: vec![vec![item]] }.to_document("Brackets");
/// # Ok::<(), shapedb::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HtmlReport {
    /// The rows, from top to bottom.
    pub rows: Vec<Vec<ReportItem>>,
}

impl HtmlReport {
    /// Returns HTML to embed in another page, such as a notebook.
    pub fn to_fragment(&self) -> String {
        let mut html = format!("{STYLE}<div class=\"shapedb\">");
        for (first_item, other_items) in self.rows.iter().filter_map(|row| row.split_first()) {
            let first_html = first_item.to_html();
            let other_html: String = other_items.iter().map(ReportItem::to_html).collect();
            html += &format!("<section>{first_html}<div>{other_html}</div></section>\n");
        }
        html + "</div>"
    }

    /// Returns a complete page, which has no scripts and loads no other resource.
    pub fn to_document(&self, title: &str) -> String {
        wrap_document(title, &self.to_fragment())
    }
}

/// Returns a page with the heading `title`, which is text, and the HTML `body`.
pub(super) fn wrap_document(title: &str, body: &str) -> String {
    let title = escape(title);
    format!(
        "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\">\
         <meta name=\"viewport\" content=\"width=device-width\"><link rel=\"icon\" href=\"data:,\">\
         <title>{title}</title>\n<body style=\"margin:16px 24px\">\
         <h1 style=\"font:600 20px system-ui,sans-serif\">{title}</h1>\n{body}</body></html>\n"
    )
}
