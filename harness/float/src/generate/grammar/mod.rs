//! The grammar of small expressions, which can be counted and taken by number.
//!
//! Each operation, constant and variable has a cost, and a *level* holds the expressions of one total
//! cost. An optimizer's rules match few nodes, repeated operands and the plainest constants, so those
//! are cheapest. There is one grammar for each *home* type, which is the type of `x`, `y` and `z`.

mod formula;
mod productions;

use std::sync::{LazyLock, OnceLock};

use itertools::Itertools;

pub use self::formula::Formula;
use self::productions::{Form, Production, Symbol};
use crate::language::{Binder, Expr, Intrinsic, Kind, Pattern, Scalar, Type};

pub const MAX_COST: usize = 10;

/// Each home type, with its share of the enumeration.
pub static HOMES: LazyLock<Vec<(u8, Type)>> = LazyLock::new(|| {
    use Type::*;
    let scalars = [(24, F32), (24, F64), (5, Int), (5, I64), (4, F16), (3, F128), (3, F80)];
    let scalars = scalars.into_iter().chain([(1, I16), (1, I8), (1, I128)]);
    let vectors = [(12, F32, 4), (12, F64, 2), (4, Int, 4), (2, I64, 2), (2, F32, 2)];
    let vectors = vectors.into_iter().chain([(2, F32, 8), (2, F64, 4), (1, F16, 8)]);
    scalars
        .chain(vectors.filter_map(|(share, lane, count)| Some((share, lane.times(count)?))))
        .collect()
});

pub struct Grammar {
    home: Type,
    symbols: Vec<Symbol>,
    productions: Vec<Production<usize>>,
    /// By symbol and cost, every way to start an expression.
    expansions: Vec<[Vec<Expansion>; MAX_COST + 1]>,
}

/// A production, with a cost for each of its operands.
struct Expansion {
    production: usize,
    costs: [u8; 3],
    /// How many expressions this and the expansions before it stand for.
    end: u64,
}

impl Grammar {
    /// `home` must be one of [`HOMES`].
    pub fn of(home: &Type) -> &'static Self {
        static BUILT: LazyLock<Vec<OnceLock<Grammar>>> =
            LazyLock::new(|| HOMES.iter().map(|_| OnceLock::new()).collect());
        let index = HOMES.iter().position(|(_, ty)| ty == home).expect("a home type");
        BUILT[index].get_or_init(|| Self::build(home))
    }

    fn build(home: &Type) -> Self {
        let written = productions::all(home);
        let symbols = Vec::from_iter(written.iter().map(|it| it.symbol.clone()).unique());
        let number = |symbol: &Symbol| symbols.iter().position(|it| it == symbol);
        let productions = Vec::from_iter(written.into_iter().filter_map(|it| it.numbered(number)));
        let expansions = symbols.iter().map(|_| Default::default()).collect();
        let mut grammar = Self { home: home.clone(), symbols, productions, expansions };
        // Only a root can have an operand of its own cost, and the roots come last.
        for (cost, production) in itertools::iproduct!(0..=MAX_COST, 0..grammar.productions.len()) {
            grammar.expand(production, cost);
        }
        grammar
    }

    fn expand(&mut self, production: usize, cost: usize) {
        let Production { symbol, operands, cost: own, .. } = &self.productions[production];
        let Some(left) = cost.checked_sub(*own) else { return };
        let most = |at: usize| if at + 1 < operands.len() { left } else { 0 };
        for (a, b) in itertools::iproduct!(0..=most(0), 0..=most(1)).filter(|(a, b)| a + b <= left)
        {
            let mut costs = [a, b, 0];
            match operands.len().checked_sub(1) {
                Some(last) => costs[last] = left - a - b,
                None if left > 0 => return,
                None => {}
            }
            let count: u64 =
                operands.iter().zip(costs).map(|(it, cost)| self.count(*it, cost)).product();
            if count > 0 {
                let end = self.count(*symbol, cost) + count;
                let costs = costs.map(|cost| cost as u8);
                self.expansions[*symbol][cost].push(Expansion { production, costs, end });
            }
        }
    }

    fn count(&self, symbol: usize, cost: usize) -> u64 {
        self.expansions[symbol][cost].last().map_or(0, |it| it.end)
    }

    fn symbol(&self, symbol: &Symbol) -> Option<usize> {
        self.symbols.iter().position(|it| it == symbol)
    }

    /// How many numbers a level has.
    pub fn level_size(&self, cost: usize) -> u64 {
        self.symbol(&Symbol::Root).map_or(0, |root| self.count(root, cost))
    }

    /// The formula with this number, which wraps around. `None` if the number stands for one that is
    /// of no use, such as another one with its variables renamed.
    pub fn formula(&self, cost: usize, number: u64) -> Option<Formula> {
        self.derive(&Symbol::Root, cost, number)
    }

    /// As [`Self::formula`], among those of one type that store nothing.
    pub fn formula_of_type(&self, ty: &Type, cost: usize, number: u64) -> Option<Formula> {
        self.derive(&Symbol::Varying(ty.clone()), cost, number)
    }

    fn derive(&self, symbol: &Symbol, cost: usize, number: u64) -> Option<Formula> {
        let symbol = self.symbol(symbol)?;
        let number = number.checked_rem(self.count(symbol, cost))?;
        Formula::new(self.expression(symbol, cost, number)?, &self.home)
    }

    fn expression(&self, symbol: usize, cost: usize, number: u64) -> Option<Expr> {
        let expansions = &self.expansions[symbol][cost];
        let Expansion { production, costs, end } =
            &expansions[expansions.partition_point(|it| it.end <= number)];
        let Production { form, operands, .. } = &self.productions[*production];
        let mut rest = end - 1 - number;
        let operands = operands.iter().zip(costs.map(usize::from)).map(|(operand, cost)| {
            let count = self.count(*operand, cost);
            let number = rest % count;
            rest /= count;
            self.expression(*operand, cost, number)
        });
        let mut operands = operands.collect::<Option<Vec<_>>>()?;
        match form {
            Form::Leaf(expr) => Some(expr.clone()),
            Form::Node(Kind::If | Kind::Intrinsic(Intrinsic::Select), _)
                if operands[1] == operands[2] =>
            {
                None
            }
            Form::Node(kind, ty) => Some(Expr::new(kind.clone(), operands, ty.clone())),
            Form::Itself => operands.pop(),
            Form::Stored => {
                let (pointer, first) =
                    (formula::pointer(&operands[0].ty), Expr::literal(Scalar::Int(0)));
                Some(Expr::intrinsic(Intrinsic::Store, [pointer, first, operands.pop()?]))
            }
            Form::Shared => {
                let (name, uses) = (formula::SHARED.into(), std::cell::Cell::new(0));
                let scope = operands.pop()?.substitute(&"x".into(), &|x| {
                    uses.set(uses.get() + 1);
                    Expr::name(&name, x.ty.clone())
                });
                let is_shared = uses.get() > 1 && !matches!(operands[0].kind, Kind::Name(..));
                is_shared.then(|| Expr::bind(Binder::Let(Pattern::Name(name)), operands, scope))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::language::eval::StepLimit;
    use crate::language::{Class, Op};

    fn level(home: &Type, cost: usize) -> impl Iterator<Item = Formula> {
        let grammar = Grammar::of(home);
        (0..grammar.level_size(cost)).filter_map(move |number| grammar.formula(cost, number))
    }

    #[test]
    fn no_formula_has_two_numbers() {
        for home in [Type::F32, Type::F64.times(2).unwrap()] {
            let texts =
                (0..=5).flat_map(|cost| level(&home, cost)).map(|it| it.program().to_string());
            let texts = Vec::from_iter(texts);
            assert!(texts.len() > 1000);
            assert_eq!(texts.iter().duplicates().next(), None);
        }
    }

    #[test]
    fn formulas_of_every_home_and_level_are_valid() {
        for ((_, home), cost) in itertools::iproduct!(&*HOMES, 2..=MAX_COST) {
            let numbers = (0..60u64).map(|it| it.wrapping_mul(0x9e37_79b9_7f4a_7c15));
            for program in
                numbers.filter_map(|it| Grammar::of(home).formula(cost, it)).map(|it| it.program())
            {
                assert_eq!(program.validate(StepLimit::STORED).map(|it| it.0), Ok(program));
            }
        }
    }

    #[test]
    fn the_first_levels_have_every_operation_that_ieee_754_fixes() {
        let mut found = BTreeSet::new();
        for (home, cost) in itertools::iproduct!([Type::F64, Type::F32, Type::Int], 0..=5) {
            for formula in level(&home, cost) {
                formula.body.walk(&mut |it| {
                    found.extend(if let Kind::Op(op, _) = it.kind { Some(op) } else { None })
                });
            }
        }
        let missing =
            Op::all().filter(|op| op.class() != Class::Transcendental && !found.contains(op));
        assert_eq!(Vec::from_iter(missing), []);
    }
}
