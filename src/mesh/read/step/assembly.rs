//! Resolves the product structure to a graph of components with bodies and placed children.

use std::collections::{HashMap, HashSet};

use glam::DAffine3;

use super::body::{Body, classify_item};
use super::entity::Entity;
use super::placement::read_scaled_frame;
use super::references::{ExternalFiles, read_external_files, read_product_name};
use super::structure::{Occurrence, Structure};
use super::syntax::StepFile;
use super::transforms::TransformReader;
use super::units::read_units;
use crate::mesh::read::error::ParseResult;
use crate::mesh::read::graph::Placement;
use crate::mesh::read::guard::WorkBudget;

/// Work units for visiting one representation or item, which involves hash table lookups.
const VISIT_COST: usize = 100;

/// A product definition, or a representation that belongs to no product.
pub struct Component<'a> {
    product: Option<Entity<'a>>,
    representations: Vec<Entity<'a>>,
    pub bodies: Vec<Body<'a>>,
    /// Component indices, with transforms in millimetres.
    pub children: Vec<Placement>,
}

impl Component<'_> {
    pub fn read_name(&self) -> String {
        self.product.map(read_product_name).unwrap_or_default()
    }
}

/// A component whose shape is in another file.
pub struct ExternalComponent {
    pub component_index: usize,
    pub file_name: Option<String>,
}

pub struct Assembly<'a> {
    pub components: Vec<Component<'a>>,
    pub roots: Vec<Placement>,
    pub external_components: Vec<ExternalComponent>,
}

pub fn read_assembly<'a>(file: &'a StepFile, budget: &WorkBudget) -> ParseResult<Assembly<'a>> {
    let structure = Structure::read(file)?;
    let mut resolver = Resolver {
        structure: &structure,
        budget,
        components: Vec::new(),
        index_by_id: HashMap::new(),
        transforms: TransformReader::default(),
        positioned_pairs: HashSet::new(),
        resolved_count: 0,
    };
    resolver.add_products()?;
    resolver.place_occurrences()?;
    resolver.place_free_transforms()?;
    resolver.resolve_items()?;
    resolver.place_unpositioned_occurrences()?;
    let external_components =
        resolver.find_external_components(read_external_files(file, &structure));
    if !resolver.has_bodies() && external_components.is_empty() {
        // The file has no product structure, or one that is not connected to its geometry.
        for &representation in &structure.representations {
            resolver.get_or_add_component(representation)?;
        }
        resolver.resolve_items()?;
    }
    if !resolver.has_bodies() && external_components.is_empty() {
        return Err("the file contains no solid or surface".into());
    }
    let roots = find_roots(&resolver.components)?;
    Ok(Assembly { components: resolver.components, roots, external_components })
}

/// Returns the components that have no parent, and checks that all others are reachable from them.
fn find_roots(components: &[Component]) -> ParseResult<Vec<Placement>> {
    let children = components.iter().flat_map(|component| &component.children);
    let child_indices: HashSet<usize> = children.map(|child| child.part_index).collect();
    let mut stack: Vec<usize> =
        (0..components.len()).filter(|index| !child_indices.contains(index)).collect();
    let roots = stack
        .iter()
        .map(|&part_index| Placement { part_index, transform: DAffine3::IDENTITY })
        .collect();
    let mut reachable = HashSet::new();
    while let Some(index) = stack.pop() {
        if reachable.insert(index) {
            stack.extend(components[index].children.iter().map(|child| child.part_index));
        }
    }
    if reachable.len() < components.len() {
        return Err("a part contains itself".into());
    }
    Ok(roots)
}

struct Resolver<'a, 'b> {
    structure: &'b Structure<'a>,
    budget: &'b WorkBudget,
    components: Vec<Component<'a>>,
    /// The component of each product definition and representation.
    index_by_id: HashMap<u64, usize>,
    transforms: TransformReader,
    /// The parent and child components of occurrences that have their own position.
    positioned_pairs: HashSet<(usize, usize)>,
    /// The number of components whose items have been read.
    resolved_count: usize,
}

impl<'a> Resolver<'a, '_> {
    fn has_bodies(&self) -> bool {
        self.components.iter().any(|component| !component.bodies.is_empty())
    }

    fn add_products(&mut self) -> ParseResult<()> {
        let structure = self.structure;
        let mut assigned_ids = HashSet::new();
        for &product in &structure.products {
            assigned_ids.extend(structure.shapes.get(product).iter().map(|shape| shape.id));
        }
        for &product in &structure.products {
            let shapes = structure.shapes.get(product).to_vec();
            let representations = self.follow_links(shapes, |id| assigned_ids.contains(&id))?;
            self.add_component(Some(product), representations);
        }
        Ok(())
    }

    /// Extends `representations` with all that are linked to them, except through excluded ids.
    fn follow_links(
        &self,
        mut representations: Vec<Entity<'a>>,
        is_excluded: impl Fn(u64) -> bool,
    ) -> ParseResult<Vec<Entity<'a>>> {
        let mut visited: HashSet<u64> = representations.iter().map(|entity| entity.id).collect();
        let mut index = 0;
        while let Some(&representation) = representations.get(index) {
            for &linked in self.structure.links.get(representation) {
                self.budget.consume(VISIT_COST)?;
                if !is_excluded(linked.id) && visited.insert(linked.id) {
                    representations.push(linked);
                }
            }
            index += 1;
        }
        Ok(representations)
    }

    fn add_component(
        &mut self,
        product: Option<Entity<'a>>,
        representations: Vec<Entity<'a>>,
    ) -> usize {
        let index = self.components.len();
        for entity in product.iter().chain(&representations) {
            self.index_by_id.entry(entity.id).or_insert(index);
        }
        let component =
            Component { product, representations, bodies: Vec::new(), children: Vec::new() };
        self.components.push(component);
        index
    }

    fn find_component(&self, entity: Entity) -> Option<usize> {
        self.index_by_id.get(&entity.id).copied()
    }

    fn get_or_add_component(&mut self, representation: Entity<'a>) -> ParseResult<usize> {
        if let Some(index) = self.find_component(representation) {
            return Ok(index);
        }
        let representations = self.collect_unowned(representation)?;
        Ok(self.add_component(None, representations))
    }

    fn collect_unowned(&self, representation: Entity<'a>) -> ParseResult<Vec<Entity<'a>>> {
        self.follow_links(vec![representation], |id| self.index_by_id.contains_key(&id))
    }

    /// Adds `representation` to component `index`, unless a component already has it.
    fn adopt_representation(
        &mut self,
        index: usize,
        representation: Entity<'a>,
    ) -> ParseResult<()> {
        if self.find_component(representation).is_none() {
            let representations = self.collect_unowned(representation)?;
            self.index_by_id.extend(representations.iter().map(|entity| (entity.id, index)));
            self.components[index].representations.extend(representations);
        }
        Ok(())
    }

    fn get_parent_and_child(&self, occurrence: Occurrence) -> ParseResult<(usize, usize)> {
        let [parent, child] = [occurrence.parent, occurrence.child].map(|product| {
            self.find_component(product).ok_or_else(|| product.describe_unsupported())
        });
        Ok((parent?, child?))
    }

    fn place_occurrences(&mut self) -> ParseResult<()> {
        let structure = self.structure;
        for &occurrence in &structure.occurrences {
            let (parent, child) = self.get_parent_and_child(occurrence)?;
            let Some(&relationship) = structure.positions.get(occurrence.entity).first() else {
                // The shape of the occurrence can hold a mapped item that positions the child.
                for &representation in structure.shapes.get(occurrence.entity) {
                    self.adopt_representation(parent, representation)?;
                }
                continue;
            };
            let first = relationship.get_entity(2)?;
            let second = relationship.get_entity(3)?;
            let owners = [first, second].map(|representation| self.find_component(representation));
            let is_parent_first =
                owners[0] != owners[1] && (owners[0] == Some(parent) || owners[1] == Some(child));
            self.adopt_representation(child, if is_parent_first { second } else { first })?;
            let transform = self.transforms.read_transform(relationship)?;
            let transform = if is_parent_first { transform.inverse() } else { transform };
            self.components[parent].children.push(Placement { part_index: child, transform });
            self.positioned_pairs.insert((parent, child));
        }
        Ok(())
    }

    fn place_free_transforms(&mut self) -> ParseResult<()> {
        let product_count = self.structure.products.len();
        for &relationship in &self.structure.free_transforms {
            let first = self.get_or_add_component(relationship.get_entity(2)?)?;
            let second = self.get_or_add_component(relationship.get_entity(3)?)?;
            let transform = self.transforms.read_transform(relationship)?;
            if first < product_count && second >= product_count {
                self.components[first]
                    .children
                    .push(Placement { part_index: second, transform: transform.inverse() });
            } else if first != second && !self.positioned_pairs.contains(&(second, first)) {
                self.components[second].children.push(Placement { part_index: first, transform });
            }
        }
        Ok(())
    }

    /// Places with the identity each child that neither a relationship nor a mapped item positions.
    fn place_unpositioned_occurrences(&mut self) -> ParseResult<()> {
        let mut placed_pairs = HashSet::new();
        for (parent, component) in self.components.iter().enumerate() {
            placed_pairs.extend(component.children.iter().map(|child| (parent, child.part_index)));
        }
        for &occurrence in &self.structure.occurrences {
            let (parent, child) = self.get_parent_and_child(occurrence)?;
            if placed_pairs.insert((parent, child)) {
                self.components[parent]
                    .children
                    .push(Placement { part_index: child, transform: DAffine3::IDENTITY });
            }
        }
        Ok(())
    }

    /// Reads the items of every new component, including those that mapped items add.
    fn resolve_items(&mut self) -> ParseResult<()> {
        while let Some(component) = self.components.get(self.resolved_count) {
            let index = self.resolved_count;
            self.resolved_count += 1;
            let product = component.product;
            self.read_items(index, &component.representations.clone())?;
            let Component { bodies, children, .. } = &self.components[index];
            if let Some(product) = product.filter(|_| bodies.is_empty() && children.is_empty()) {
                let aspects = self.structure.aspect_shapes.get(product).to_vec();
                let aspects =
                    self.follow_links(aspects, |id| self.index_by_id.contains_key(&id))?;
                self.read_items(index, &aspects)?;
            }
        }
        Ok(())
    }

    fn read_items(&mut self, index: usize, representations: &[Entity<'a>]) -> ParseResult<()> {
        let mut visited = HashSet::new();
        for &representation in representations {
            let units = read_units(representation)?;
            let mut stack = representation.get_entities(1)?;
            stack.reverse();
            while let Some(item) = stack.pop() {
                self.budget.consume(VISIT_COST)?;
                if !visited.insert(item.id) {
                    continue;
                }
                match item.kind {
                    "MAPPED_ITEM" => self.place_mapped_item(index, item, units.millimetres)?,
                    "GEOMETRIC_SET" => stack.extend(item.get_entities(1)?.into_iter().rev()),
                    _ => {
                        let body = classify_item(item)?.map(|kind| Body { item, kind, units });
                        self.components[index].bodies.extend(body);
                    }
                }
            }
        }
        Ok(())
    }

    fn place_mapped_item(
        &mut self,
        parent: usize,
        item: Entity<'a>,
        scale: f64,
    ) -> ParseResult<()> {
        let map = item.get_entity(1)?;
        let source = map.get_entity(1)?;
        let child = self.get_or_add_component(source)?;
        // A writer can describe one occurrence both by a relationship and by a mapped item.
        if !self.positioned_pairs.contains(&(parent, child)) {
            let source_frame =
                read_scaled_frame(map.get_entity(0)?, read_units(source)?.millimetres)?;
            let target_frame = read_scaled_frame(item.get_entity(2)?, scale)?;
            self.components[parent].children.push(Placement {
                part_index: child,
                transform: target_frame * source_frame.inverse(),
            });
        }
        Ok(())
    }

    /// In a file that references other files, an empty component is presumed to be defined there.
    fn find_external_components(&self, mut files: ExternalFiles) -> Vec<ExternalComponent> {
        if !self.structure.has_external_references {
            return Vec::new();
        }
        let occurrences = self.structure.occurrences.iter();
        let child_ids: HashSet<u64> = occurrences.map(|occurrence| occurrence.child.id).collect();
        let components = self.components.iter().enumerate();
        let external_components = components.filter_map(|(component_index, component)| {
            let product = component.product?;
            let is_empty = component.bodies.is_empty() && component.children.is_empty();
            let file_name = files.remove(&product.id);
            // A product that is no child may be the description of a document.
            let is_shape =
                child_ids.contains(&product.id) || !self.structure.shapes.get(product).is_empty();
            let is_external = child_ids.contains(&product.id) || file_name.is_some();
            (is_empty && is_shape && is_external)
                .then_some(ExternalComponent { component_index, file_name })
        });
        external_components.collect()
    }
}
