//! Typed access to the instances of a STEP file.

use glam::DVec3;

use super::strings::decode_string;
use super::syntax::{Instance, MAX_NESTING_DEPTH, Record, StepFile, Value};
use crate::mesh::read::error::ParseResult;

/// Larger magnitudes would overflow in products of coordinates.
const MAX_MAGNITUDE: f64 = 1e60;

/// An instance, or a list within one. Attribute 0 of an instance is nearly always its name.
#[derive(Clone, Copy)]
pub struct Entity<'a> {
    file: &'a StepFile,
    pub id: u64,
    pub kind: &'a str,
    records: &'a [Record],
    values: &'a [Value],
}

/// Iterates over all instances in file order.
pub fn list_entities(file: &StepFile) -> impl Iterator<Item = Entity<'_>> {
    file.instances.iter().map(|instance| Entity::new(file, instance))
}

impl<'a> Entity<'a> {
    fn new(file: &'a StepFile, instance: &Instance) -> Self {
        Self {
            file,
            id: instance.id,
            kind: file.get_text(instance.kind),
            records: &file.records[instance.records.to_range()],
            values: &file.values[instance.values.to_range()],
        }
    }

    /// Iterates over the records, each with only its own attributes.
    pub fn list_records(self) -> impl Iterator<Item = Self> {
        self.records.iter().map(move |record| Self {
            kind: self.file.get_text(record.keyword),
            values: &self.file.values[record.values.to_range()],
            ..self
        })
    }

    pub fn find_record(self, kind: &str) -> Option<Self> {
        self.list_records().find(|record| record.kind == kind)
    }

    /// Returns the last `count` attributes, whose indices do not depend on inherited attributes.
    pub fn take_last(self, count: usize) -> Self {
        Self { values: &self.values[self.values.len().saturating_sub(count)..], ..self }
    }

    pub fn count_values(self) -> usize {
        self.values.len()
    }

    pub fn describe_unsupported(self) -> String {
        format!("unsupported entity {} (#{})", self.format_kind(), self.id)
    }

    pub fn describe_error(self, cause: &str) -> String {
        format!("{} #{}: {cause}", self.format_kind(), self.id)
    }

    fn format_kind(self) -> String {
        self.kind.chars().take(80).collect()
    }

    fn describe_mismatch(self, index: usize, expected: &str) -> String {
        self.describe_error(&format!("expected {expected} at position {}", index + 1))
    }

    /// Returns `depth + 1`, or an error if that exceeds the nesting limit, as a cycle does.
    pub fn increment_depth(self, depth: usize) -> ParseResult<usize> {
        if depth < MAX_NESTING_DEPTH {
            return Ok(depth + 1);
        }
        Err(self.describe_error(&format!(
            "references are cyclic or nested over {MAX_NESTING_DEPTH} deep"
        )))
    }

    pub fn is_unset(self, index: usize) -> bool {
        matches!(self.values.get(index), Some(Value::Unset))
    }

    pub fn is_reference(self, index: usize) -> bool {
        matches!(self.values.get(index), Some(Value::Reference(_)))
    }

    pub fn get_entity(self, index: usize) -> ParseResult<Self> {
        let Some(Value::Reference(id)) = self.values.get(index) else {
            return Err(self.describe_mismatch(index, "a reference"));
        };
        match self.file.index_by_id.get(id) {
            Some(&index) => Ok(Self::new(self.file, &self.file.instances[index])),
            None => Err(format!("instance #{id} is not defined")),
        }
    }

    pub fn get_list(self, index: usize) -> ParseResult<Self> {
        match self.values.get(index) {
            Some(Value::List(span)) => {
                Ok(Self { values: &self.file.values[span.to_range()], ..self })
            }
            Some(Value::Unset) => Ok(Self { values: &[], ..self }),
            _ => Err(self.describe_mismatch(index, "a list")),
        }
    }

    /// Converts every element of the list at `index` with `get_element(list, element_index)`.
    pub fn map_list<T>(
        self,
        index: usize,
        mut get_element: impl FnMut(Self, usize) -> ParseResult<T>,
    ) -> ParseResult<Vec<T>> {
        let list = self.get_list(index)?;
        (0..list.count_values()).map(|index| get_element(list, index)).collect()
    }

    pub fn get_entities(self, index: usize) -> ParseResult<Vec<Self>> {
        self.map_list(index, Self::get_entity)
    }

    pub fn get_enumeration(self, index: usize) -> ParseResult<&'a str> {
        match self.values.get(index) {
            Some(&Value::Enumeration(span)) => Ok(self.file.get_text(span)),
            _ => Err(self.describe_mismatch(index, "an enumeration")),
        }
    }

    pub fn get_boolean(self, index: usize) -> ParseResult<bool> {
        Ok(!self.get_enumeration(index)?.starts_with('F'))
    }

    pub fn get_text(self, index: usize) -> ParseResult<String> {
        match self.values.get(index) {
            Some(&Value::Text(span)) => Ok(decode_string(self.file.get_text(span))),
            _ => Err(self.describe_mismatch(index, "a string")),
        }
    }

    pub fn get_number(self, index: usize) -> ParseResult<f64> {
        match self.values.get(index) {
            Some(&Value::Number(number)) if number.abs() <= MAX_MAGNITUDE => Ok(number),
            _ => Err(self.describe_mismatch(index, "a number of magnitude at most 1e60")),
        }
    }

    pub fn get_unsigned(self, index: usize) -> ParseResult<usize> {
        match self.values.get(index) {
            Some(&Value::Number(number)) if number == f64::from(number as u32) => {
                Ok(number as usize)
            }
            _ => Err(self.describe_mismatch(index, "an unsigned integer")),
        }
    }

    /// Returns the list of two or three coordinates at `index`; a missing z is 0.
    pub fn get_coordinates(self, index: usize) -> ParseResult<DVec3> {
        let list = self.get_list(index)?;
        let z = if list.count_values() > 2 { list.get_number(2)? } else { 0.0 };
        Ok(DVec3::new(list.get_number(0)?, list.get_number(1)?, z))
    }

    /// Returns the coordinates of the point or direction that attribute `index` references.
    pub fn get_point(self, index: usize) -> ParseResult<DVec3> {
        self.get_entity(index)?.get_coordinates(1)
    }
}
