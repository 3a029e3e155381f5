//! Linear expressions, such as `100 * rank + i + 1`.

use std::fmt;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sum {
    /// Each is a factor and an expression.
    terms: Vec<(i64, String)>,
    constant: i64,
}

impl Sum {
    pub fn of(constant: i64) -> Self {
        Self { terms: Vec::new(), constant }
    }

    pub fn plus(mut self, constant: i64) -> Self {
        self.constant += constant;
        self
    }

    /// The new term is printed first.
    pub fn with_term(mut self, factor: i64, expression: &str) -> Self {
        if factor != 0 {
            self.terms.insert(0, (factor, expression.to_owned()));
        }
        self
    }

    /// The one sum that equals each of `cases` where `variable` has that case's value.
    pub fn through(cases: &[(usize, &Self)], variable: &str) -> Option<Self> {
        let (&(x0, first), &(x1, last)) = (cases.first()?, cases.last()?);
        let slope = (last.constant - first.constant).checked_div((x1 - x0) as i64).unwrap_or(0);
        let start = first.constant - slope * x0 as i64;
        let fits = |&(x, sum): &(usize, &Self)| {
            sum.terms == first.terms && sum.constant == start + slope * x as i64
        };
        let line = Self { terms: first.terms.clone(), constant: start };
        cases.iter().all(fits).then(|| line.with_term(slope, variable))
    }

    pub fn constant(&self) -> i64 {
        self.constant
    }
}

impl fmt::Display for Sum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let term = |(factor, expression): &(i64, String)| {
            let binds_tightly = !expression.contains(' ') || expression.ends_with(']');
            let text = match factor.abs() {
                1 => expression.clone(),
                size if binds_tightly => format!("{size} * {expression}"),
                size => format!("{size} * ({expression})"),
            };
            (*factor < 0, text)
        };
        let mut terms = Vec::from_iter(self.terms.iter().map(term));
        if self.constant != 0 || terms.is_empty() {
            terms.push((self.constant < 0, self.constant.abs().to_string()));
        }
        terms.sort_by_key(|(is_negative, _)| *is_negative);
        for (index, (is_negative, text)) in terms.iter().enumerate() {
            let signs = if index == 0 { ["", "-"] } else { [" + ", " - "] };
            write!(f, "{}{text}", signs[usize::from(*is_negative)])?;
        }
        Ok(())
    }
}
