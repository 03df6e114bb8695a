//! The surface that a hit has in common with its query.

use super::highlight::{Highlight, QuerySamples, highlight_model, highlight_query};
use super::thumbnail::{Tint, render_highlights};
use crate::archive::SearchHit;
use crate::database::Snapshot;
use crate::error::Result;
use crate::mesh::Mesh;
use crate::part_search::{BallRegion, Placement};

/// With more instances, each would cover only a few pixels of a thumbnail.
const MAX_HIGHLIGHTED_INSTANCES: usize = 1000;

pub(crate) struct HitHighlights {
    /// The model's surface at each instance, or else its similar region, if it has one.
    pub on_model: Vec<Highlight>,
    /// The query's surface that lies on the model, for each instance.
    pub on_query: Vec<Highlight>,
    tint: Tint,
}

impl HitHighlights {
    /// `model` is the mesh of the hit's model. `samples` are those of the query, without which only
    /// the ball of a placement is highlighted.
    pub fn compute(
        snapshot: &Snapshot,
        hit: &SearchHit,
        model: &Mesh,
        samples: Option<&QuerySamples>,
    ) -> Result<Self> {
        let component = match hit {
            SearchHit::Component(hit) => hit.locate_instances(snapshot)?,
            _ => None,
        };
        let (component_samples, mut placements) = match component {
            Some((mesh, placements)) => (Some(QuerySamples::new(&mesh)), placements),
            None => (None, list_placements(hit)),
        };
        placements.truncate(MAX_HIGHLIGHTED_INSTANCES);
        let samples = component_samples.as_ref().or(samples).filter(|_| !placements.is_empty());
        let Some(samples) = samples else {
            let ball = get_region(hit).map(|region| Highlight::from_ball(model, region));
            let on_model = ball.into_iter().collect();
            return Ok(Self { on_model, on_query: Vec::new(), tint: Tint::Similar });
        };
        let correspondences = samples.find_correspondences(model, &placements);
        Ok(Self {
            on_model: highlight_model(&correspondences),
            on_query: highlight_query(&correspondences),
            tint: Tint::Placed,
        })
    }

    /// Returns whether `on_model` is matching surface, as opposed to a similar region.
    #[cfg(feature = "viewer")]
    pub fn is_placed(&self) -> bool {
        matches!(self.tint, Tint::Placed)
    }

    /// Renders `model` with its highlights, as a PNG file.
    pub fn render_thumbnail(&self, model: &Mesh) -> Result<Vec<u8>> {
        render_highlights(model, &self.on_model, self.tint)
    }
}

fn list_placements(hit: &SearchHit) -> Vec<Placement> {
    let (SearchHit::Part(hit) | SearchHit::Scene(hit)) = hit else { return Vec::new() };
    hit.instances.iter().map(|instance| instance.placement).collect()
}

fn get_region(hit: &SearchHit) -> Option<BallRegion> {
    match hit {
        SearchHit::Part(hit) | SearchHit::Scene(hit) => hit.region,
        SearchHit::Ball(hit) => Some(BallRegion { center: hit.center, radius: hit.radius }),
        _ => None,
    }
}
