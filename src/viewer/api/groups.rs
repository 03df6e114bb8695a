//! Groups of duplicates, and clusters of similar models.

use rayon::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

use super::model::stored_model_to_json;
use crate::database::Snapshot;
use crate::error::Result;
use crate::report::{describe_group_member, format_score};
use crate::search::Filter;
use crate::viewer::command::CommandLine;
use crate::viewer::context::Context;
use crate::viewer::endpoint::Reply;
use crate::viewer::error::ApiResult;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GroupParameters {
    filter: Option<String>,
    /// For duplicates only.
    tolerance: Option<f64>,
}

impl GroupParameters {
    /// Returns the filter, and the command line of `subcommand` with it.
    fn prepare(
        &self,
        context: &Context,
        subcommand: &str,
    ) -> Result<(Option<Filter>, CommandLine)> {
        context.state.set_progress(None);
        let mut command = CommandLine::for_archive(subcommand, &context.archive);
        command.add_filter(self.filter.as_deref());
        Ok((self.filter.as_deref().map(Filter::parse).transpose()?, command))
    }
}

pub fn list_duplicates(context: &Context, parameters: GroupParameters) -> ApiResult<Reply> {
    let (filter, mut command) = parameters.prepare(context, "duplicates")?;
    let duplicates = match parameters.tolerance {
        Some(tolerance) => {
            command.add_option("--tolerance", tolerance);
            context.archive.duplicates_within(tolerance, filter.as_ref())?
        }
        None => context.archive.duplicates(filter.as_ref())?,
    };
    let snapshot = context.archive.snapshot()?;
    let groups = duplicates.groups.par_iter().map(|group| {
        let members = group.iter().enumerate();
        let members =
            members.map(|(index, member)| (&member.key, describe_group_member(index, member)));
        describe_group(&snapshot, members)
    });
    let notes = duplicates.failed.iter().map(|failure| format!("not compared: {failure}"));
    Ok(Reply::Json(json!({
        "groups": groups.collect::<Result<Vec<_>>>()?,
        "notes": notes.collect::<Vec<_>>(),
        "command": command.to_shell_text(),
    })))
}

pub fn list_clusters(context: &Context, parameters: GroupParameters) -> ApiResult<Reply> {
    let (filter, command) = parameters.prepare(context, "clusters")?;
    let clusters = context.archive.clusters(filter.as_ref())?.clusters;
    let snapshot = context.archive.snapshot()?;
    let groups = clusters.par_iter().map(|cluster| {
        let members = cluster.iter();
        let members =
            members.map(|member| (&member.key, format!("score {}", format_score(member.score))));
        describe_group(&snapshot, members)
    });
    Ok(Reply::Json(json!({
        "groups": groups.collect::<Result<Vec<_>>>()?,
        "notes": [],
        "command": command.to_shell_text(),
    })))
}

/// `members` are keys, each with its relation to the first. A model that has been removed since the
/// grouping began is omitted.
fn describe_group<'a>(
    snapshot: &Snapshot,
    members: impl Iterator<Item = (&'a String, String)>,
) -> Result<Vec<Value>> {
    let mut objects = Vec::new();
    for (key, summary) in members {
        if let Some(model) = snapshot.get(key)? {
            objects.push(json!({"model": stored_model_to_json(&model)?, "summary": summary}));
        }
    }
    Ok(objects)
}
