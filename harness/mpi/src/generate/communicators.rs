//! Proposes communicators: any subset in any order, topologies, and BLACS grids.

use itertools::Itertools;

use super::Dice;
use super::transfers::Swarm;
use crate::model::{Scope, Structure};
use crate::plan::{Create, Method};

#[derive(Clone, Copy, PartialEq, strum::EnumIter)]
pub enum Way {
    Subset,
    Duplicate,
    Topology,
    Inter,
    Grid,
}

pub fn create(dice: &mut Dice<'_, '_>, swarm: &Swarm, scope: &Scope) -> Create {
    let id = (1..=u8::MAX).find(|id| !scope.comms.contains_key(id)).unwrap_or(u8::MAX);
    let (parent, comm) = dice.pick(&scope.comms);
    let size = comm.size();
    let method = match (&comm.structure, dice.pick(&swarm.methods)) {
        (Structure::Blacs { places, .. }, _) => match (dice.pick(places), dice.percent(50)) {
            (&[index, _], true) => Method::Row { index },
            (&[_, index], false) => Method::Column { index },
        },
        (_, Way::Duplicate) => dice.pick([Method::Dup, Method::Dup, Method::Idup]),
        (Structure::Inter { .. }, _) => Method::Merge { swap: dice.percent(50) },
        (_, Way::Subset) => {
            let members = subset(dice, size, 1);
            match dice.below(4) {
                0 | 1 => Method::Split { members, rest: dice.percent(50) },
                2 => Method::Create { members },
                _ => Method::CreateGroup { members },
            }
        }
        (_, Way::Topology) => topology(dice, size),
        (_, Way::Inter) => {
            let members = subset(dice, size, 2);
            Method::Inter { left: dice.between(1, members.len() - 1), members }
        }
        (_, Way::Grid) => {
            let members = subset(dice, size, 1);
            Method::Grid { rows: divisor(dice, members.len()), members }
        }
    };
    let repeat = if swarm.churns && dice.percent(30) { dice.magnitude(2, 2500) as u32 } else { 1 };
    Create { id, parent: *parent, method, repeat }
}

fn subset(dice: &mut Dice<'_, '_>, size: usize, least: usize) -> Vec<usize> {
    let mut members = dice.shuffled((0..size).collect());
    members.truncate(dice.between(least, size).max(dice.between(least, size)));
    if dice.percent(30) {
        members.sort_unstable();
    }
    members
}

fn divisor(dice: &mut Dice<'_, '_>, number: usize) -> usize {
    dice.pick((1..=number).filter(|divisor| number.is_multiple_of(*divisor)))
}

fn topology(dice: &mut Dice<'_, '_>, size: usize) -> Method {
    let way = dice.below(3);
    if way == 0 {
        let mut dims = vec![size];
        for _ in 0..dice.below(3) {
            let length = divisor(dice, dims[0]);
            dims[0] /= length;
            dims.push(length);
        }
        return Method::Cart { periodic: dims.iter().map(|_| dice.percent(50)).collect(), dims };
    }
    let density = dice.pick([20, 50, 90]);
    let pairs = (0..size).cartesian_product(0..size).filter(|(from, to)| way == 1 || from <= to);
    let edges = dice.some(density, pairs);
    let edges = dice.shuffled(edges);
    if way == 1 { Method::DistGraph { edges } } else { Method::Graph { edges } }
}
