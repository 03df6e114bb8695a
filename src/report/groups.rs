//! The JSON forms of a group of duplicates and of a cluster.

use serde_json::{Value, json};

use super::details::DetailFormatter;
use super::relation::describe_relation;
use crate::clusters::ClusterMember;
use crate::duplicates::DuplicateEntry;
use crate::error::Result;

impl DetailFormatter<'_> {
    /// Returns the JSON object that `shapedb duplicates` prints for `group`.
    pub fn group_to_json(&self, group: &[DuplicateEntry]) -> Result<Value> {
        let members = group.iter().enumerate().map(|(index, member)| {
            let object = json!({
                "key": member.key,
                "relation": member.relation.name(),
                "scale": member.scale,
                "max_deviation": member.max_deviation,
                "is_missing": member.is_missing,
                "description": describe_group_member(index, member),
            });
            self.extend_json(&member.key, object)
        });
        Ok(json!({"members": members.collect::<Result<Vec<_>>>()?}))
    }

    /// Returns the JSON object that `shapedb clusters` prints for `cluster`.
    pub fn cluster_to_json(&self, cluster: &[ClusterMember]) -> Result<Value> {
        let members = cluster.iter().map(|ClusterMember { key, score, is_missing }| {
            self.extend_json(key, json!({"key": key, "score": score, "is_missing": is_missing}))
        });
        Ok(json!({"members": members.collect::<Result<Vec<_>>>()?}))
    }
}

/// Describes in words what the member at `index` of a group is to the first.
pub fn describe_group_member(index: usize, member: &DuplicateEntry) -> String {
    match index {
        0 => "reference".to_owned(),
        _ => describe_relation(member.relation, member.scale, member.max_deviation),
    }
}
