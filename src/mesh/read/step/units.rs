//! The length and angle units of a representation.

use super::entity::Entity;
use crate::mesh::read::error::ParseResult;

const SI_PREFIXES: [(&str, f64); 10] = [
    ("MEGA", 1e6),
    ("KILO", 1e3),
    ("HECTO", 1e2),
    ("DECA", 1e1),
    ("DECI", 1e-1),
    ("CENTI", 1e-2),
    ("MILLI", 1e-3),
    ("MICRO", 1e-6),
    ("NANO", 1e-9),
    ("PICO", 1e-12),
];

/// The size of one length unit and of one angle unit.
#[derive(Clone, Copy)]
pub struct Units {
    pub millimetres: f64,
    pub radians: f64,
}

/// Reads the units of `representation`. The defaults are millimetres and radians.
pub fn read_units(representation: Entity) -> ParseResult<Units> {
    let mut units = Units { millimetres: 1.0, radians: 1.0 };
    if representation.is_unset(2) {
        return Ok(units);
    }
    let Some(context) = representation.get_entity(2)?.find_record("GLOBAL_UNIT_ASSIGNED_CONTEXT")
    else {
        return Ok(units);
    };
    for unit in context.take_last(1).get_entities(0)? {
        match resolve_unit(unit, 0) {
            Ok(("METRE", factor)) => units.millimetres = factor * 1e3,
            Ok(("RADIAN", factor)) => units.radians = factor,
            Err(error) if is_geometric(unit) => return Err(error),
            _ => {}
        }
    }
    Ok(units)
}

fn is_geometric(unit: Entity) -> bool {
    unit.list_records().any(|record| matches!(record.kind, "LENGTH_UNIT" | "PLANE_ANGLE_UNIT"))
}

/// Returns the name of the SI unit on which `unit` is based, and the ratio of `unit` to it.
fn resolve_unit(unit: Entity<'_>, depth: usize) -> ParseResult<(&str, f64)> {
    if let Some(conversion) = unit.find_record("CONVERSION_BASED_UNIT") {
        let measure = conversion.take_last(1).get_entity(0)?;
        let measure = measure.find_record("MEASURE_WITH_UNIT").unwrap_or(measure);
        let (name, factor) = resolve_unit(measure.get_entity(1)?, unit.increment_depth(depth)?)?;
        let factor = factor * measure.get_number(0)?;
        if !(1e-30..1e30).contains(&factor) {
            return Err(unit.describe_error(&format!("invalid conversion factor {factor:e}")));
        }
        return Ok((name, factor));
    }
    let si_unit = unit.find_record("SI_UNIT").ok_or_else(|| unit.describe_unsupported())?;
    let si_unit = si_unit.take_last(2);
    let name = si_unit.get_enumeration(1)?;
    let Ok(prefix) = si_unit.get_enumeration(0) else { return Ok((name, 1.0)) };
    let entry = SI_PREFIXES.iter().find(|entry| entry.0 == prefix);
    entry.map(|entry| (name, entry.1)).ok_or_else(|| unit.describe_error("unknown SI prefix"))
}
