//! Which models contain the query?

use super::library::Library;
use super::locator::{LIGHT_EFFORT, Locator, NORMAL_EFFORT, THOROUGH_EFFORT};
use super::outcome::Outcome;
use super::placed::Placed;
use super::probe::{MEASURED_POINT_COUNT, Probe};
use super::results::UnplacedReason;
use super::scan::{MAX_POOL_SIZE, Scan};
use super::significance::is_precise;
use super::similar::Ranking;
use super::verify::{Grade, MIN_OBJECT_SCALE};
use super::views::is_one_view;
use crate::error::Result;
use crate::geometry::Similarity;
use crate::mesh::Mesh;

/// An object on a table is whole if its model continues beyond less of its outline than this.
const MAX_OBJECT_OVERHANG: f32 = 0.4;

/// One interpretation of the query: all of it, or what stands on some supporting planes.
struct Interpretation<'a> {
    probe: Probe<'a>,
    has_support: bool,
    /// Whether those planes are clearly supports.
    is_certain: bool,
}

/// The second pass runs only if the first has not settled the search.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pass {
    First,
    Second,
}

pub(super) fn search_part(mesh: &Mesh, library: &Library<'_>, ranking: Ranking) -> Result<Outcome> {
    let interpretations = list_interpretations(mesh);
    let mut locators: Vec<_> = interpretations
        .iter()
        .map(|interpretation| Locator::new(&interpretation.probe, library))
        .collect();
    for locator in &mut locators {
        locator.search_triangles()?;
    }
    for pass in [Pass::First, Pass::Second] {
        run_pass(&interpretations, &mut locators, pass)?;
        if locators.iter().any(Locator::is_settled) {
            break;
        }
    }
    let default_index =
        interpretations.iter().rposition(|interpretation| interpretation.is_certain);
    let best_index = select_best_locator(&locators).or(default_index);
    let Some(locator) = best_index.map(|index| &mut locators[index]) else {
        return Ok(Outcome {
            unplaced_reason: Some(UnplacedReason::TooPlain),
            ..Outcome::default()
        });
    };
    locator.drop_inferior_fits();
    locator.find_all_occurrences()?;
    locator.drop_inferior_fits();
    let hosts = locator.list_hosts();
    let file_count =
        hosts.iter().filter(|host| !library.models[host.model_index].is_component).count();
    let similar =
        locator.find_similar(ranking, library.max_hit_count.saturating_sub(file_count))?;
    let reason = if locator.is_plain() { UnplacedReason::TooPlain } else { UnplacedReason::Absent };
    Ok(Outcome { unplaced_reason: hosts.is_empty().then_some(reason), hosts, similar })
}

/// Of exact fits, the one that explains the most of the query wins, and of others the closest.
fn select_best_locator(locators: &[Locator<'_>]) -> Option<usize> {
    let closest = || {
        let placed_indices =
            (0..locators.len()).filter(|&index| !locators[index].placed.is_empty());
        placed_indices
            .min_by(|&a, &b| locators[a].get_min_cost().total_cmp(&locators[b].get_min_cost()))
    };
    locators.iter().position(|locator| locator.get_grade() == Grade::Exact).or_else(closest)
}

fn run_pass(
    interpretations: &[Interpretation<'_>],
    locators: &mut [Locator<'_>],
    pass: Pass,
) -> Result<()> {
    let mut is_settled = false;
    // The interpretations with the most supports come first.
    for (interpretation, locator) in interpretations.iter().zip(locators).rev() {
        let effort = match pass {
            Pass::First if !interpretation.is_certain => continue,
            Pass::Second if locator.is_featureless() => continue,
            _ if is_settled => LIGHT_EFFORT,
            Pass::First if !locator.placed.is_empty() => LIGHT_EFFORT,
            Pass::Second if interpretation.is_certain => THOROUGH_EFFORT,
            _ => NORMAL_EFFORT,
        };
        locator.search_regions(effort)?;
        if interpretation.has_support {
            retain_objects(locator);
        }
        is_settled |= locator.is_settled();
        if pass == Pass::Second && is_settled || locator.has_identified_object() {
            break;
        }
    }
    Ok(())
}

/// Keeps the models that can be the object on a support: those that it shows whole, or else those on
/// which it is a precisely fitting piece.
fn retain_objects(locator: &mut Locator<'_>) {
    let is_whole = |placed: &Placed<'_>| {
        placed.fits[0].pose.scale > MIN_OBJECT_SCALE
            && placed.fits[0].overhang < MAX_OBJECT_OVERHANG
    };
    let has_exact_object = locator
        .placed
        .values()
        .any(|placed| is_whole(placed) && placed.get_grade() == Grade::Exact);
    locator
        .placed
        .retain(|_, placed| is_whole(placed) || !has_exact_object && is_precise(&placed.fits[0]));
}

/// Returns the interpretations in ascending order of their number of supports.
fn list_interpretations(mesh: &Mesh) -> Vec<Interpretation<'_>> {
    if !mesh.is_point_cloud() {
        return vec![Interpretation {
            probe: Probe::from_mesh(mesh),
            has_support: false,
            is_certain: true,
        }];
    }
    let layers =
        Scan::list_layers(mesh.local_vertices(), Similarity::to_model(mesh), MAX_POOL_SIZE);
    log::debug!("the scan has {} supporting planes", layers.len().saturating_sub(1));
    let interpretations = layers.iter().filter_map(|scan| {
        let probe = scan.create_probe(&scan.select_object())?;
        Some(Interpretation {
            probe,
            has_support: !scan.supports.is_empty(),
            is_certain: scan.is_certain(),
        })
    });
    let mut interpretations: Vec<_> = interpretations.collect();
    // One view may miss most of a table. In a cloud of all sides, a doubtful plane is a face of the object.
    if let [Interpretation { probe, .. }, .., last] = &interpretations[..]
        && !last.is_certain
        && !is_one_view(&probe.points[..MEASURED_POINT_COUNT], probe.extent)
    {
        interpretations.retain(|interpretation| interpretation.is_certain);
    }
    interpretations
}
