//! The places where one expression can stand: at top level, or in each kind of function.

use strum::{EnumIter, IntoStaticStr};

use super::{Binder, Construct, Expr, Header, Item, Kind, Name, Pattern, Profile};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Placement {
    TopLevel,
    Function,
    /// An inner function, which a compiler lifts out of the one around it.
    LiftedFunction,
    Closure,
}

impl Placement {
    pub fn phrase(self) -> &'static str {
        match self {
            Self::TopLevel => "at top level",
            Self::Function => "in a named function",
            Self::LiftedFunction => "in a lifted function",
            Self::Closure => "in a closure",
        }
    }

    /// Where a child of `parent` stands, if `parent` stands here.
    pub fn of_child(self, parent: &Expr, child: usize) -> Self {
        match &parent.kind {
            Kind::Lambda(..) => Self::Closure,
            Kind::Bind(Binder::Functions(it)) if child < it.headers.len() => Self::LiftedFunction,
            _ => self,
        }
    }

    pub fn of_item(item: &Item) -> Self {
        if matches!(item.binder, Binder::Let(_)) { Self::TopLevel } else { Self::Function }
    }

    pub fn fits(self, profile: Profile) -> bool {
        match self {
            Self::TopLevel | Self::Function => true,
            Self::LiftedFunction => profile.has(Construct::InnerFunctions),
            Self::Closure => profile.has(Construct::Closures),
        }
    }

    /// Items that compute the scalar `expr` in this placement and print it. `arguments` gives a
    /// value to each of its free names, and must not be empty. `name` must be unused, since it
    /// names the new function.
    pub fn items(self, expr: &Expr, arguments: &[(Name, Expr)], name: &Name) -> Vec<Item> {
        let header = |name: Name, arguments: &[(Name, Expr)]| Header {
            name,
            variables: Vec::new(),
            parameters: arguments
                .iter()
                .map(|(name, value)| (name.clone(), value.ty.clone()))
                .collect(),
            result: expr.ty.clone(),
        };
        let with_lets = |arguments: &[(Name, Expr)], scope: Expr| {
            arguments.iter().rfold(scope, |scope, (name, value)| {
                Expr::bind(Binder::Let(Pattern::Name(name.clone())), [value.clone()], scope)
            })
        };
        let (first, first_value) = &arguments[0];
        let body = match self {
            Self::TopLevel => return vec![Item::print(with_lets(arguments, expr.clone()))],
            Self::Closure => {
                let lambda = Expr::lambda(first.clone(), first_value.ty.clone(), expr.clone());
                let call =
                    Expr::call(Expr::name(name, lambda.ty.clone()), vec![first_value.clone()]);
                let closure = with_lets(&arguments[1..], lambda);
                return vec![Item::value(Pattern::Name(name.clone()), closure), Item::print(call)];
            }
            Self::Function => expr.clone(),
            Self::LiftedFunction => {
                let inner = header(format!("{name}_inner").into(), &arguments[..1]);
                let argument = Expr::name(first, first_value.ty.clone());
                let call = Expr::call(Expr::name(&inner.name, inner.ty()), vec![argument]);
                Expr::bind(Binder::function(inner), [expr.clone()], call)
            }
        };
        let outer = header(name.clone(), arguments);
        let values = arguments.iter().map(|(_, value)| value.clone()).collect();
        let call = Expr::call(Expr::name(name, outer.ty()), values);
        vec![Item { binder: Binder::function(outer), children: [body].into() }, Item::print(call)]
    }
}
