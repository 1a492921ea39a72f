//! Tells which group a row is in, by its keys in some dimensions.

use smol_str::SmolStr;

use super::VoteTable;
use super::block::Block;
use super::reader::Observation;
use crate::identity::{Dimension, Setup};

/// A row's keys are packed into one number, so that it takes one look-up to find its group. The
/// numbers have the order of the set-ups.
pub(super) struct Numbering(Vec<Field>);

/// The bits of one dimension. They hold the place of the row's key in `keys`, or 0 for no key.
struct Field {
    dimension: Dimension,
    keys: Vec<SmolStr>,
    shift: u32,
    /// The bits for each of the column's codes.
    of_code: Vec<u128>,
}

impl Field {
    fn width(&self) -> u32 {
        self.keys.len().next_power_of_two().ilog2()
    }

    fn mask(&self) -> u128 {
        ((1 << self.width()) - 1) << self.shift
    }

    fn key(&self, number: u128) -> Option<&str> {
        let place = ((number & self.mask()) >> self.shift) as usize;
        (place > 0).then(|| self.keys[place].as_str())
    }
}

impl Numbering {
    pub(super) fn new(table: &VoteTable, by: &[Dimension]) -> Self {
        Self::of(by, |dimension| table.column(dimension).sorted_keys())
    }

    /// `sorted_keys` gives a dimension's keys, and for each code the place of its key among them.
    fn of(by: &[Dimension], sorted_keys: impl Fn(Dimension) -> (Vec<SmolStr>, Vec<u32>)) -> Self {
        let mut by = by.to_vec();
        by.sort_unstable();
        let mut fields = Vec::new();
        let mut shift = 0;
        for dimension in by.into_iter().rev() {
            let (keys, places) = sorted_keys(dimension);
            let of_code = places.into_iter().map(|place| u128::from(place) << shift);
            let field = Field {
                dimension,
                keys,
                shift,
                of_code: of_code.collect(),
            };
            shift += field.width();
            assert!(shift < u128::BITS, "there are too many keys to number");
            fields.insert(0, field);
        }
        Self(fields)
    }

    /// Sets `numbers` to one for each of `seen`, which are all from `block`.
    pub(super) fn number(&self, block: &Block, seen: &[Observation], numbers: &mut Vec<u128>) {
        numbers.clear();
        numbers.resize(seen.len(), 0);
        for field in &self.0 {
            let codes = block.column(field.dimension as usize);
            for (number, seen) in numbers.iter_mut().zip(seen) {
                *number |= field.of_code[codes.code(seen.row)];
            }
        }
    }

    fn keys(&self, number: u128) -> impl Iterator<Item = (Dimension, &str)> {
        let fields = self.0.iter();
        fields.filter_map(move |field| Some((field.dimension, field.key(number)?)))
    }

    pub(super) fn setup(&self, number: u128) -> Setup {
        self.keys(number).collect()
    }

    /// The set-ups of `numbers` in their order, and for each number its place among them. So every
    /// server does its sums in one order, whatever the order of its rows.
    pub(super) fn sorted(self, numbers: impl IntoIterator<Item = u128>) -> (Setups, Vec<u32>) {
        let mut sorted: Vec<(u128, usize)> = numbers.into_iter().zip(0..).collect();
        sorted.sort_unstable_by_key(|(number, _)| *number);
        let mut places = vec![0; sorted.len()];
        for (place, &(_, index)) in sorted.iter().enumerate() {
            places[index] = place as u32;
        }
        let setups = Setups {
            numbering: self,
            numbers: sorted.into_iter().map(|(number, _)| number).collect(),
        };
        (setups, places)
    }
}

/// A list of set-ups, in little memory.
pub(crate) struct Setups {
    numbering: Numbering,
    numbers: Vec<u128>,
}

impl Setups {
    pub(crate) fn len(&self) -> usize {
        self.numbers.len()
    }

    pub(crate) fn get(&self, index: u32, dimension: Dimension) -> Option<&str> {
        let mut fields = self.numbering.0.iter();
        let field = fields.find(|field| field.dimension == dimension)?;
        field.key(self.numbers[index as usize])
    }

    pub(crate) fn keys(&self, index: u32) -> impl Iterator<Item = (Dimension, &str)> {
        self.numbering.keys(self.numbers[index as usize])
    }

    pub(crate) fn setup(&self, index: u32) -> Setup {
        self.keys(index).collect()
    }

    /// For each set-up, the first that has the same keys in `dimensions`.
    pub(crate) fn first_alike(&self, dimensions: &[Dimension]) -> Vec<u32> {
        let fields = self.numbering.0.iter();
        let fields = fields.filter(|field| dimensions.contains(&field.dimension));
        let mask: u128 = fields.map(Field::mask).sum();
        let mut first = foldhash::HashMap::default();
        let all = self.numbers.iter().zip(0..);
        all.map(|(number, own)| *first.entry(number & mask).or_insert(own))
            .collect()
    }

    /// Of set-ups that all have the same dimensions.
    #[cfg(test)]
    pub(crate) fn of(setups: &[Setup]) -> Self {
        let by: Vec<_> = setups[0].iter().map(|(dimension, _)| dimension).collect();
        let numbering = Numbering::of(&by, |dimension| {
            let own = || setups.iter().map(|one| one.get(dimension).unwrap());
            let keys = std::collections::BTreeSet::from_iter(own().chain([""]));
            let places = own().map(|key| keys.range(..key).count() as u32).collect();
            (keys.into_iter().map(Into::into).collect(), places)
        });
        let number = |code: usize| numbering.0.iter().map(|field| field.of_code[code]).sum();
        Self {
            numbers: (0..setups.len()).map(number).collect(),
            numbering,
        }
    }
}
