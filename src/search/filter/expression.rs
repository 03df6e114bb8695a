//! The expression tree of a condition, and its evaluation.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::value_set::{ValueSet, iterate_periods};
use crate::codes::Value;
use crate::error::{Error, Result};
use crate::storage::{RecordView, ValueView};

/// A condition on a model's attributes, applied inside a search.
///
/// ```
/// use shapedb::{Comparison, Filter};
///
/// let typed = Filter::parse("format in (stl, step) and not size > 100")?;
/// let built = Filter::compare("supplier", Comparison::Equal, "any 'text' at all");
/// let both = Filter::all([typed, built])?;
/// # Ok::<(), shapedb::Error>(())
/// ```
///
/// A comparison with an attribute that a model lacks is false. `key` names the model's key.
#[derive(Clone, Debug, PartialEq)]
pub struct Filter {
    node: Arc<Node>,
    depth: usize,
}

/// How an attribute is compared with a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Comparison {
    /// `=`
    Equal,
    /// `!=`
    NotEqual,
    /// `<`
    Less,
    /// `<=`
    LessOrEqual,
    /// `>`
    Greater,
    /// `>=`
    GreaterOrEqual,
    /// `contains`: the text has the value in it, in upper or lower case.
    Contains,
}

#[derive(Debug, PartialEq)]
enum Node {
    Compare {
        name: String,
        comparison: Comparison,
        literal: Literal,
    },
    /// The attribute equals one of the values (`Equal`), or is present and equals none
    /// (`NotEqual`).
    Lookup {
        name: String,
        comparison: Comparison,
        values: ValueSet,
    },
    Has(String),
    Not(Filter),
    All(Vec<Filter>),
    Any(Vec<Filter>),
}

/// A value as it was written, and the number that it parses to.
#[derive(Clone, Debug, PartialEq)]
struct Literal {
    text: String,
    number: Option<f64>,
    quoting: Quoting,
}

/// Quoted text is ordered as text, even if it parses to a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Quoting {
    Bare,
    Quoted,
}

impl Filter {
    /// The deepest nesting of conditions.
    pub const MAX_DEPTH: usize = 64;

    /// Compares an attribute with a value, which is never read as part of a condition.
    pub fn compare(name: &str, comparison: Comparison, value: impl Into<Value>) -> Self {
        let value = value.into();
        let quoting = if value.as_text().is_some() { Quoting::Quoted } else { Quoting::Bare };
        Self::from_literal(name, comparison, value.to_string(), quoting)
    }

    /// Matches the models that have an attribute.
    pub fn has(name: &str) -> Self {
        Self { node: Arc::new(Node::Has(name.to_owned())), depth: 1 }
    }

    /// Matches the models that every filter matches.
    pub fn all(filters: impl IntoIterator<Item = Self>) -> Result<Self> {
        Self::from_nested_node(Node::All(merge_comparisons(filters, Comparison::NotEqual)))
    }

    /// Matches the models that any filter matches.
    pub fn any(filters: impl IntoIterator<Item = Self>) -> Result<Self> {
        Self::from_nested_node(Node::Any(merge_comparisons(filters, Comparison::Equal)))
    }

    /// Matches the models that this filter does not.
    pub fn negated(self) -> Result<Self> {
        Self::from_nested_node(Node::Not(self))
    }

    /// The attributes that the condition names.
    pub fn names(&self) -> Vec<&str> {
        match &*self.node {
            Node::Compare { name, .. } | Node::Lookup { name, .. } | Node::Has(name) => vec![name],
            node => node.members().iter().flat_map(Self::names).collect(),
        }
    }

    /// Returns this filter with aliases for the values that `=`, `!=` and `in` compare the
    /// attributes `names` with. An attribute then also equals a value if it equals the text that
    /// `find_alias` returns for that value.
    pub fn with_aliases(
        &self,
        names: &[&str],
        find_alias: &dyn Fn(&str) -> Result<Option<String>>,
    ) -> Result<Self> {
        let add_to_members = |members: &[Self]| -> Result<Vec<Self>> {
            members.iter().map(|member| member.with_aliases(names, find_alias)).collect()
        };
        let create_lookup = |name: &str, comparison, values: &ValueSet| -> Result<Node> {
            let mut extended = values.clone();
            for text in values.iter_texts() {
                if let Some(alias) = find_alias(text)? {
                    extended.insert(&alias, None);
                }
            }
            Ok(Node::Lookup { name: name.to_owned(), comparison, values: extended })
        };
        let node = match &*self.node {
            Node::Compare { name, comparison, literal }
                if matches!(comparison, Comparison::Equal | Comparison::NotEqual)
                    && names.contains(&name.as_str()) =>
            {
                let mut values = ValueSet::default();
                values.insert(&literal.text, literal.number);
                create_lookup(name, *comparison, &values)?
            }
            Node::Lookup { name, comparison, values } if names.contains(&name.as_str()) => {
                create_lookup(name, *comparison, values)?
            }
            Node::Not(inner) => Node::Not(inner.with_aliases(names, find_alias)?),
            Node::All(members) => Node::All(add_to_members(members)?),
            Node::Any(members) => Node::Any(add_to_members(members)?),
            _ => return Ok(self.clone()),
        };
        Ok(Self { node: Arc::new(node), depth: self.depth })
    }

    /// Returns this filter with the numeric attribute `name` read from the attribute `stored_name`,
    /// or else from `fallback_values`, which are by key.
    #[cfg(feature = "geometry")]
    pub(crate) fn redirect_attribute(
        &self,
        name: &str,
        stored_name: &str,
        fallback_values: &[(&str, f64)],
    ) -> Result<Self> {
        let redirect =
            |member: &Self| member.redirect_attribute(name, stored_name, fallback_values);
        let members: Vec<Self> = self.node.members().iter().map(redirect).collect::<Result<_>>()?;
        let stored_name = stored_name.to_owned();
        let leaf = match &*self.node {
            Node::Not(_) => return members[0].clone().negated(),
            Node::All(_) => return Self::from_nested_node(Node::All(members)),
            Node::Any(_) => return Self::from_nested_node(Node::Any(members)),
            _ if self.names() != [name] => return Ok(self.clone()),
            Node::Has(_) => Node::Has(stored_name),
            Node::Compare { comparison, literal, .. } => Node::Compare {
                name: stored_name,
                comparison: *comparison,
                literal: literal.clone(),
            },
            Node::Lookup { comparison, values, .. } => {
                Node::Lookup { name: stored_name, comparison: *comparison, values: values.clone() }
            }
        };
        let mut keys = ValueSet::default();
        for &(key, value) in fallback_values {
            if leaf.matches_value(ValueView::Number(value)) {
                keys.insert(key, None);
            }
        }
        let lookup =
            Node::Lookup { name: "key".into(), comparison: Comparison::Equal, values: keys };
        let alternatives = [leaf, lookup].map(|node| Self { node: Arc::new(node), depth: 1 });
        Self::from_nested_node(Node::Any(alternatives.into()))
    }

    pub(super) fn from_literal(
        name: &str,
        comparison: Comparison,
        mut text: String,
        quoting: Quoting,
    ) -> Self {
        if comparison == Comparison::Contains {
            text = text.to_lowercase();
        }
        // Booleans are stored as the numbers 0 and 1.
        let boolean = ["false", "true"].iter().position(|word| text.eq_ignore_ascii_case(word));
        let number = parse_number(&text).or(boolean.map(|value| value as f64));
        let literal = Literal { number, text, quoting };
        Self { node: Arc::new(Node::Compare { name: name.into(), comparison, literal }), depth: 1 }
    }

    fn from_nested_node(node: Node) -> Result<Self> {
        let depth = 1 + node.members().iter().map(|member| member.depth).max().unwrap_or(0);
        if depth > Self::MAX_DEPTH {
            let cause = format!("the condition nests more than {} levels", Self::MAX_DEPTH);
            return Err(Error::invalid_filter(cause));
        }
        Ok(Self { node: Arc::new(node), depth })
    }

    /// Evaluates the condition on a model's record.
    pub(crate) fn matches_record(&self, record: &RecordView<'_>) -> Result<bool> {
        Ok(match &*self.node {
            Node::Compare { name, .. } | Node::Lookup { name, .. } | Node::Has(name) => {
                find_value(record, name)?.is_some_and(|value| self.node.matches_value(value))
            }
            Node::Not(inner) => !inner.matches_record(record)?,
            Node::All(members) => {
                for member in members {
                    if !member.matches_record(record)? {
                        return Ok(false);
                    }
                }
                true
            }
            Node::Any(members) => {
                for member in members {
                    if member.matches_record(record)? {
                        return Ok(true);
                    }
                }
                false
            }
        })
    }
}

/// Replaces the filters that apply `comparison` to one attribute with a single hash lookup, so that
/// a long list of values costs no more for each model than a short one.
fn merge_comparisons(
    filters: impl IntoIterator<Item = Filter>,
    comparison: Comparison,
) -> Vec<Filter> {
    let mut values_by_name = BTreeMap::<String, ValueSet>::new();
    let mut other_filters = Vec::new();
    for filter in filters {
        match &*filter.node {
            Node::Compare { name, comparison: actual, literal } if *actual == comparison => {
                let values = values_by_name.entry(name.clone()).or_default();
                values.insert(&literal.text, literal.number);
            }
            _ => other_filters.push(filter),
        }
    }
    let lookups = values_by_name.into_iter().map(|(name, values)| Filter {
        node: Arc::new(Node::Lookup { name, comparison, values }),
        depth: 1,
    });
    lookups.chain(other_filters).collect()
}

impl Node {
    /// Evaluates a condition on one attribute, for a model whose attribute has `value`.
    fn matches_value(&self, value: ValueView<'_>) -> bool {
        match self {
            Self::Compare { comparison, literal, .. } => comparison.evaluate(value, literal),
            Self::Lookup { comparison, values, .. } => {
                values.contains(value) == (*comparison == Comparison::Equal)
            }
            _ => true,
        }
    }

    fn members(&self) -> &[Filter] {
        match self {
            Self::Not(inner) => std::slice::from_ref(inner),
            Self::All(members) | Self::Any(members) => members,
            _ => &[],
        }
    }
}

impl Comparison {
    fn evaluate(self, value: ValueView<'_>, literal: &Literal) -> bool {
        let compare_numbers = |value: Option<f64>| value?.partial_cmp(&literal.number?);
        let order = match value {
            ValueView::Text(text) if self == Self::Contains => {
                return text.to_lowercase().contains(&literal.text);
            }
            ValueView::Number(number) if self == Self::Contains => {
                return number.to_string().contains(&literal.text);
            }
            ValueView::Number(number) => compare_numbers(Some(number)),
            // Part numbers such as 0042 are text, and equal only what is spelled the same.
            ValueView::Text(text)
                if literal.quoting == Quoting::Quoted
                    || literal.number.is_none()
                    || matches!(self, Self::Equal | Self::NotEqual) =>
            {
                let period =
                    iterate_periods(text).find(|period| period.len() == literal.text.len());
                Some(period.unwrap_or(text).cmp(&literal.text))
            }
            ValueView::Text(text) => compare_numbers(parse_number(text)),
        };
        match self {
            Self::NotEqual => order != Some(Ordering::Equal),
            Self::Less => order.is_some_and(Ordering::is_lt),
            Self::LessOrEqual => order.is_some_and(Ordering::is_le),
            Self::Greater => order.is_some_and(Ordering::is_gt),
            Self::GreaterOrEqual => order.is_some_and(Ordering::is_ge),
            Self::Equal | Self::Contains => order.is_some_and(Ordering::is_eq),
        }
    }
}

pub(super) fn parse_number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

/// The name `key` refers to the model's key, unless the model has an attribute of that name.
fn find_value<'a>(record: &RecordView<'a>, name: &str) -> Result<Option<ValueView<'a>>> {
    Ok(record.find_attribute(name)?.or((name == "key").then_some(ValueView::Text(record.key))))
}
