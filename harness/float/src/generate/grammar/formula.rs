//! A formula: an expression from the grammar, with its variables as parameters.

use std::sync::Arc;

use itertools::Itertools;

use crate::language::{
    Binder, BufferPlace, Expr, Header, Intrinsic, Item, Kind, Name, Pattern, Program, Scalar, Type,
};

/// The name of a value that a formula uses twice.
pub(super) const SHARED: &str = "a";
const PARAMETERS: [&str; 3] = ["x", "y", "z"];

/// The variable that points to a buffer of this type.
pub(super) fn pointer(element: &Type) -> Expr {
    Expr::name(&format!("to_{element}").into(), Type::Pointer(Arc::new(element.clone())))
}

#[derive(Clone)]
pub struct Formula {
    /// At most one is a pointer, to a buffer of one element.
    pub parameters: Vec<(Name, Type)>,
    pub body: Expr,
}

impl Formula {
    /// `None` if the expression has no float, has too many variables, or is another one with its
    /// variables renamed.
    pub(super) fn new(body: Expr, home: &Type) -> Option<Self> {
        let (mut variables, mut has_float, mut has_home) =
            (Vec::<(&Name, &Type)>::new(), false, false);
        body.walk(&mut |expr| {
            has_float |= expr.ty.lane().is_float();
            has_home |= expr.ty == *home;
            if let Kind::Name(name, _) = &expr.kind
                && &**name != SHARED
                && !variables.contains(&(name, &expr.ty))
            {
                variables.push((name, &expr.ty));
            }
        });
        let at_home = variables.iter().filter(|(_, ty)| *ty == home).map(|(name, _)| &***name);
        let is_in_order = at_home.zip(PARAMETERS).all(|(name, expected)| name == expected);
        let is_useful = has_float
            && is_in_order
            && variables.len() <= PARAMETERS.len()
            // One that starts with a variable of another type belongs to that home.
            && variables.first().is_some_and(|(_, ty)| *ty == home || ty.is_pointer())
            && has_home
            && variables.iter().filter(|(_, ty)| ty.is_pointer()).count() <= 1;
        if !is_useful {
            return None;
        }
        let parameters = PARAMETERS
            .iter()
            .zip(&variables)
            .map(|(name, (_, ty))| (Name::from(*name), Type::clone(ty)));
        let parameters = Vec::from_iter(parameters);
        let renamed = body.map(&|expr| match &expr.kind {
            Kind::Name(name, _) if let Some(at) = variables.iter().position(|it| it.0 == name) => {
                Expr::name(&parameters[at].0, expr.ty)
            }
            _ => expr,
        });
        Some(Self { parameters, body: renamed })
    }

    /// The body, with an expression for each parameter. They must not use [`SHARED`].
    pub fn applied(&self, arguments: &[Expr]) -> Expr {
        self.body.map(&|expr| match &expr.kind {
            Kind::Name(name, _)
                if let Some(at) = self.parameters.iter().position(|it| it.0 == *name) =>
            {
                arguments[at].clone()
            }
            _ => expr,
        })
    }

    fn header(&self, name: &Name) -> Header {
        let (name, parameters) = (name.clone(), self.parameters.clone());
        Header { name, variables: Vec::new(), parameters, result: self.body.ty.clone() }
    }

    pub fn definition(&self, name: &Name, is_extern: bool) -> Item {
        let binder = if is_extern { Binder::extern_function } else { Binder::function };
        Item { binder: binder(self.header(name)), children: [self.body.clone()].into() }
    }

    /// The program that defines it as the extern function `f`, and does nothing else.
    pub fn program(&self) -> Program {
        Program { items: vec![self.definition(&"f".into(), true)] }
    }

    /// Calls the function `name` with these lanes for each parameter, and prints all that it gives and
    /// stores. `names` are free for the buffer and the result.
    pub fn call(
        &self,
        name: &Name,
        operands: &[&[Scalar]],
        place: BufferPlace,
        names: &[Name; 2],
    ) -> Vec<Item> {
        let ([buffer, result], mut items, mut shown) = (names, Vec::new(), Vec::new());
        let arguments = self.parameters.iter().zip(operands).map(|((_, ty), lanes)| {
            let value = |leaf: fn(Scalar) -> Expr| {
                Expr::from_lanes(lanes.iter().copied().map(leaf).collect())
            };
            if !ty.is_pointer() {
                return value(Expr::input);
            }
            let filled = Expr::intrinsic(Intrinsic::Buffer(place, 1), [value(Expr::literal)]);
            items.push(Item::value(Pattern::Name(buffer.clone()), filled));
            let pointer = Expr::name(buffer, ty.clone());
            shown.push(Expr::element(pointer.clone(), Expr::literal(Scalar::Int(0))));
            pointer
        });
        let call = Expr::call(Expr::name(name, self.header(name).ty()), arguments.collect_vec());
        if call.ty.is_vector() {
            shown.insert(0, Expr::name(result, call.ty.clone()));
            items.push(Item::value(Pattern::Name(result.clone()), call));
        } else {
            shown.insert(0, call);
        }
        items.extend(shown.iter().flat_map(Expr::scalars).map(Item::print));
        items
    }
}
