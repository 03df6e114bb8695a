//! Bringing the archive's keys in line with a scan, before any file is parsed.

use std::collections::{HashMap, HashSet};

use super::aliases::{AliasGroup, find_alias_groups};
use super::directories::DirectoryStates;
use super::failure_cache::remove_obsolete_entries;
use super::hard_links::{find_diverged_links, split_models};
use super::moves::{Candidates, Matching, SourceKind};
use super::moves::{apply_moves, find_unresolved_sources, match_moves};
use super::options::IndexOptions;
use super::prune::{AbsentModels, list_prunable_keys, prune_models};
use super::report::IndexReport;
use super::scan::Scan;
use super::survey::Survey;
use crate::archive::origins::PossibleOrigins;
use crate::archive::summary::ModelSummary;
use crate::archive::tombstones::read_tombstones;
use crate::database::{Database, Snapshot, Transaction};
use crate::error::Result;

/// What the rest of the run needs to know.
#[derive(Default)]
pub(super) struct Reconciliation {
    /// The inputs that are counted as moved.
    pub moved_keys: HashSet<String>,
    pub origins: PossibleOrigins,
    /// The pruned model whose user data belongs to an input, by the input's key.
    pub restorations: HashMap<String, ModelSummary>,
}

/// Plans on a snapshot, and takes the writer's lock only if there is something to change.
struct Reconciler<'a> {
    database: &'a Database,
    snapshot: Snapshot,
    transaction: Option<Transaction>,
    report_step: &'a (dyn Fn() -> Result<()> + Sync),
    report: &'a mut IndexReport,
    result: Reconciliation,
}

/// How a step of reconciliation ended.
#[derive(PartialEq, Eq)]
enum StepOutcome {
    Finished,
    /// The archive is no longer as it was surveyed, so the step must start again.
    Outdated,
}

/// Combines aliases, follows moves and prunes. Inputs may get other keys.
pub(super) fn reconcile(
    database: &Database,
    scan: &mut Scan,
    options: &IndexOptions,
    report_step: &(dyn Fn() -> Result<()> + Sync),
    report: &mut IndexReport,
) -> Result<Reconciliation> {
    let mut reconciler = Reconciler {
        database,
        snapshot: database.snapshot()?,
        transaction: None,
        report_step,
        report,
        result: Reconciliation::default(),
    };
    let mut are_aliases_combined = false;
    loop {
        let prunable_keys = match options.prune {
            true => list_prunable_keys(&reconciler.snapshot, scan)?,
            false => HashSet::new(),
        };
        let survey = Survey::new(&reconciler.snapshot, scan, &prunable_keys)?;
        if !are_aliases_combined {
            let groups = find_alias_groups(scan, &survey);
            if groups.iter().any(AliasGroup::needs_write)
                && reconciler.begin_write()? == StepOutcome::Outdated
            {
                continue;
            }
            are_aliases_combined = true;
            if !groups.is_empty() {
                log::debug!("combining the aliases of {} files", groups.len());
                reconciler.combine_aliases(scan, groups)?;
                continue;
            }
        }
        let diverged_links = find_diverged_links(&reconciler.snapshot, scan, &survey)?;
        if !diverged_links.is_empty() {
            if reconciler.begin_write()? == StepOutcome::Finished
                && let Some(mut transaction) = reconciler.transaction.take()
            {
                split_models(&mut transaction, &diverged_links)?;
                transaction.commit()?;
                reconciler.snapshot = database.snapshot()?;
            }
            continue;
        }
        if reconciler.follow_moves(scan, &survey, &prunable_keys)? == StepOutcome::Finished {
            return Ok(reconciler.result);
        }
    }
}

impl Reconciler<'_> {
    /// Takes the writer's lock, unless it is held already.
    fn begin_write(&mut self) -> Result<StepOutcome> {
        if self.transaction.is_some() {
            return Ok(StepOutcome::Finished);
        }
        let transaction = self.database.write()?;
        let is_current = transaction.base_snapshot().generation() == self.snapshot.generation()
            && transaction.base_snapshot().check_same_database(&self.snapshot).is_ok();
        self.snapshot = transaction.base_snapshot().clone();
        self.transaction = Some(transaction);
        Ok(if is_current { StepOutcome::Finished } else { StepOutcome::Outdated })
    }

    fn combine_aliases(&mut self, scan: &mut Scan, groups: Vec<AliasGroup>) -> Result<()> {
        if let Some(mut transaction) = self.transaction.take() {
            for group in groups.iter().filter(|group| group.needs_write()) {
                self.report.kept.extend(group.combine(&mut transaction)?);
                if group.has_new_key() {
                    self.result.moved_keys.insert(group.key.clone());
                }
            }
            transaction.commit()?;
            self.snapshot = self.database.snapshot()?;
        }
        for group in groups {
            scan.inputs[group.input_index].set_key(group.key);
        }
        scan.sort_inputs();
        Ok(())
    }

    fn follow_moves(
        &mut self,
        scan: &Scan,
        survey: &Survey,
        prunable_keys: &HashSet<String>,
    ) -> Result<StepOutcome> {
        let tombstones = read_tombstones(&self.snapshot)?;
        let mut directories = DirectoryStates::default();
        let candidates =
            Candidates::new(scan, survey, &tombstones, &mut directories, self.report_step)?;
        let matching = match_moves(&candidates, &self.snapshot, scan, &mut directories)?;
        let unresolved = find_unresolved_sources(&candidates, &matching, &self.snapshot)?;

        let mut matched_keys = HashSet::new();
        let mut restorations = HashMap::new();
        for (source, target_index) in candidates.sources.iter().zip(&matching.target_indices) {
            let Some(target) = target_index.map(|index| &candidates.targets[index]) else {
                continue;
            };
            if source.kind == SourceKind::Pruned {
                restorations.insert(target.key.to_owned(), source.model.clone());
            } else {
                matched_keys.insert(source.model.key.as_str());
            }
        }
        let unmatched_models = survey.unscanned_models.iter();
        let unmatched_models =
            unmatched_models.filter(|model| !matched_keys.contains(model.summary.key.as_str()));
        let mut absent =
            AbsentModels::classify(unmatched_models, scan, prunable_keys, &mut directories);
        let unresolved_keys: HashSet<_> = unresolved.iter().map(|failure| &failure.key).collect();
        absent.deleted.retain(|model| !unresolved_keys.contains(&model.key));

        log::debug!(
            "{} moved, {} restored, {} unresolved and {} deleted files",
            matched_keys.len(),
            restorations.len(),
            unresolved.len(),
            absent.deleted.len()
        );
        let needs_write = !matched_keys.is_empty() || !absent.deleted.is_empty();
        if needs_write && self.begin_write()? == StepOutcome::Outdated {
            return Ok(StepOutcome::Outdated);
        }
        if let Some(mut transaction) = self.transaction.take() {
            transaction.update_properties(remove_obsolete_entries)?;
            let moves = apply_moves(&mut transaction, &candidates, &matching)?;
            let unpruned = prune_models(&mut transaction, &absent.deleted, &tombstones)?;
            transaction.commit()?;
            self.report.removed = moves.removed_count + absent.deleted.len() - unpruned.len();
            self.report.kept.extend(moves.kept.into_iter().chain(unpruned));
            self.result.moved_keys.extend(moves.moved_keys);
        }
        self.report.offline = absent.list_offline_paths();
        self.report.kept.extend(unresolved);
        self.result.origins = collect_possible_origins(&candidates, &matching);
        self.result.restorations = restorations;
        Ok(StepOutcome::Finished)
    }
}

fn collect_possible_origins(candidates: &Candidates<'_>, matching: &Matching) -> PossibleOrigins {
    let mut origins = PossibleOrigins::default();
    let scanned_models = candidates.targets.iter().filter_map(|target| target.model);
    for model in scanned_models.chain(candidates.stationary_models.iter().copied()) {
        origins.add_existing(model);
    }
    for (source, target_index) in candidates.sources.iter().zip(&matching.target_indices) {
        match source.kind {
            SourceKind::Missing | SourceKind::Offline if target_index.is_none() => {
                origins.add_missing(source.model);
            }
            SourceKind::Pruned => origins.add_existing(source.model),
            _ => {}
        }
    }
    origins
}
