//! The table of operands that a sweep runs its functions over.

use std::collections::HashMap;

use itertools::iproduct;
use layerfuzz_core::Entropy;

use super::choices::Choices;
use super::edges::edges;
use super::values::exact_nans;
use crate::language::{Profile, Scalar, Type};

const ROWS: usize = 256;
/// Every pool starts with these, at which most identities fail. They are tried in all pairs, and the
/// first [`IN_ALL_TRIPLES`] in all triples.
const CORE: [f64; 12] = {
    use std::f64;
    [0.0, -0.0, f64::NAN, 1.0, f64::NEG_INFINITY, -1.0, f64::INFINITY, 0.1, -2.5, 2.0, 3.0, -7.0]
};
const IN_ALL_TRIPLES: usize = 5;
/// Random values with full significands follow the core, and then the edges.
const FIRST_EDGE: usize = 40;
/// A vector takes its lanes from consecutive places, so a pool reaches past the last index.
const POOL: usize = ROWS + 16;

pub struct OperandTable {
    pools: HashMap<Type, Vec<Scalar>>,
    /// For one, two and three parameters. Each entry is an index into the pool of that parameter.
    rows: [Vec<[u8; 3]>; 3],
}

impl OperandTable {
    pub fn new(entropy: &mut Entropy, profile: Profile) -> Self {
        let mut bytes = entropy.draw(1 << 16);
        let choices = &mut Choices(&mut bytes);
        let types = Type::SCALARS.into_iter().filter(|ty| ty.is_number() && profile.has_type(ty));
        let pools = types.map(|ty| (ty.clone(), pool(choices, &ty, profile))).collect();
        let singles = (0..ROWS).map(|at| [at; 3]).collect();
        let pairs = iproduct!(0..CORE.len(), 0..CORE.len()).map(|(a, b)| [a, b, 0]).collect();
        let triples = iproduct!(0..IN_ALL_TRIPLES, 0..IN_ALL_TRIPLES, 0..IN_ALL_TRIPLES);
        let rows = [singles, pairs, triples.map(Into::into).collect()].map(|mut rows: Vec<_>| {
            rows.resize_with(ROWS, || random_row(choices));
            rows.into_iter().map(|row: [usize; 3]| row.map(|at| at as u8)).collect()
        });
        Self { pools, rows }
    }

    pub fn pool(&self, ty: &Type) -> &[Scalar] {
        &self.pools[ty]
    }

    pub fn rows(&self, parameters: usize) -> &[[u8; 3]] {
        &self.rows[parameters - 1]
    }

    /// A row whose operands are all neither zero, nor infinite, nor a NaN, if there is one.
    pub fn ordinary_row(&self, parameters: usize) -> usize {
        let is_ordinary = |at: &u8| (FIRST_EDGE / 2..FIRST_EDGE - 4).contains(&usize::from(*at));
        self.rows(parameters).iter().position(|row| row.iter().all(is_ordinary)).unwrap_or(0)
    }

    /// The scalar at `index`, or the lanes of the vector that starts there.
    pub fn lanes(&self, ty: &Type, index: u8) -> &[Scalar] {
        &self.pool(ty.lane())[usize::from(index)..][..ty.lane_count()]
    }
}

fn pool(choices: &mut Choices<'_, '_>, ty: &Type, profile: Profile) -> Vec<Scalar> {
    let mut pool = Vec::from_iter(CORE.map(|number| Scalar::near(ty, number)));
    let nans = exact_nans(ty, profile);
    // One takes the last place in the core, so that it meets every other value there.
    pool.splice(CORE.len() - nans.len().min(1).., nans);
    pool.resize_with(FIRST_EDGE, || choices.inexact(ty));
    let mut edges = edges(ty).to_vec();
    while edges.len() > ROWS - FIRST_EDGE {
        edges.remove(choices.below(edges.len()));
    }
    pool.extend(edges);
    pool.resize_with(POOL, || choices.inexact(ty));
    pool
}

/// Operands that have to be rounded, or else an edge among its neighbours and other values.
fn random_row(choices: &mut Choices<'_, '_>) -> [usize; 3] {
    let (is_ordinary, edge) = (choices.chance(25), FIRST_EDGE + choices.below(ROWS - FIRST_EDGE));
    [(); 3].map(|()| match choices.below(6) {
        _ if is_ordinary => CORE.len() + choices.below(FIRST_EDGE - CORE.len()),
        0 | 1 => edge,
        2 => edge - 1,
        3 => choices.below(FIRST_EDGE),
        _ => choices.below(ROWS),
    })
}
