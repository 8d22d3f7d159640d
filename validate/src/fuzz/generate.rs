//! Grows a kernel from a seed.

use fastrand::Rng;
use warplens_sim::{Argument, Buffer, Launch};

use super::grammar::{self, Form};
use super::syntax::{Node, Scope, Sort};
use super::{cooperative, order};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// It has one legal result.
    Defined,
    /// Its result is the hardware's choice.
    Racy,
    /// It has one legal result too, and is small. Its warps and blocks work together.
    Cooperative,
    /// Its result is the order in which the hardware runs its lanes.
    Order,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Defined => "defined",
            Self::Racy => "racy",
            Self::Cooperative => "cooperative",
            Self::Order => "order",
        }
    }

    pub fn has_one_result(self) -> bool {
        matches!(self, Self::Defined | Self::Cooperative)
    }

    /// How deep blocks nest. With at most 4 trips a loop, this bounds a kernel's running time.
    fn most_nesting(self) -> u32 {
        if self == Self::Order { 5 } else { 3 }
    }
}

#[derive(Clone, Debug)]
pub struct Kernel {
    pub name: String,
    pub kind: Kind,
    pub blocks: u32,
    pub threads: u32,
    pub body: Node,
}

impl Kernel {
    /// The same arguments always give the same kernel.
    pub fn generate(kind: Kind, seed: u64, capability: u32) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (text, blocks, threads) = match kind {
            Kind::Defined => (grammar::DEFINED_KERNEL, rng.u32(1..=2), 32 * rng.u32(1..=4)),
            Kind::Racy => (grammar::RACY_KERNEL, 1, 32),
            Kind::Cooperative => (cooperative::KERNEL, 2, 64 * rng.u32(1..=4)),
            Kind::Order => (order::KERNEL, order::BLOCKS, 32),
        };
        let form = Form { weight: 1, text, needs: Scope::NONE, since: 0 };
        let body = Generator { rng, kind, capability }.expand(Sort::Statement, form, Scope::KERNEL, 0, 0);
        Self { name: format!("{}_{seed}", kind.name()), kind, blocks, threads, body }
    }

    pub fn launch(&self) -> Launch {
        let mut launch = Launch::default();
        launch.kernel = Some(self.name.clone());
        (launch.shape.grid[0], launch.shape.block[0]) = (self.blocks, self.threads);
        let out = vec![0; (self.blocks * self.threads) as usize];
        let common = vec![0; if self.kind == Kind::Cooperative { 16 } else { 8 }];
        launch.arguments = [input(), out, common].map(|words| Argument::Buffer(Buffer::from_words(&words))).into();
        launch
    }
}

/// One CUDA source file that holds all of `kernels`.
pub fn source(kernels: &[Kernel]) -> String {
    let definition = |kernel: &Kernel| {
        let parameters = "const unsigned* in, unsigned* out, unsigned* common";
        let body = kernel.body.indented();
        let cluster = if body.contains("cluster_sync") { "__cluster_dims__(2, 1, 1) " } else { "" };
        format!("\nextern \"C\" __global__ void {cluster}{}({parameters}) {{\n{body}}}\n", kernel.name)
    };
    let definitions: String = kernels.iter().map(definition).collect();
    let header = if definitions.contains("half") { "#include <cuda_fp16.h>\n" } else { "" };
    let has = |kind| kernels.iter().any(|kernel| kernel.kind == kind);
    let helpers = [(Kind::Cooperative, cooperative::PRELUDE), (Kind::Order, order::PRELUDE)];
    let helpers = String::from_iter(helpers.into_iter().filter_map(|(kind, prelude)| has(kind).then_some(prelude)));
    format!("{header}{}{helpers}{definitions}", grammar::PRELUDE)
}

/// Every kernel's input: random words, one in six of them an edge case as an integer or a float.
fn input() -> Vec<u32> {
    let mut rng = Rng::with_seed(0);
    (0..1024).map(|_| if rng.u32(..6) == 0 { edge_case(&mut rng) } else { rng.u32(..) }).collect()
}

fn edge_case(rng: &mut Rng) -> u32 {
    const EDGES: [u32; 8] = [0, 1, 0xff, 0x8000, 0x0080_0000, 0x3f80_0000, 0x7f80_0000, 0x7fff_ffff];
    EDGES[rng.u32(..8) as usize] ^ [0, 0, 1 << 31, !0][rng.u32(..4) as usize]
}

struct Generator {
    rng: Rng,
    kind: Kind,
    capability: u32,
}

impl Generator {
    /// Fills in a form's marks. `nesting` counts the blocks around it, and `depth` the expressions.
    fn expand(&mut self, sort: Sort, form: Form, scope: Scope, nesting: u32, depth: u32) -> Node {
        let a = self.rng.u32(..4);
        let b = (a + self.rng.u32(1..4)) % 4;
        let text = self.with_choices(form.text);
        let text = self.with_numbers(&text.replace("@a", &format!("v{a}")).replace("@b", &format!("v{b}")));
        let mut pieces = text.split('$');
        let mut node =
            Node { sort, text: pieces.next().unwrap_or_default().into(), scope: form.needs, children: vec![] };
        for piece in pieces {
            let (mark, rest) = piece.split_at(1);
            node.children.push(self.fill(mark, scope, nesting, depth));
            node.text += &format!("${rest}");
        }
        node
    }

    fn with_choices(&mut self, text: &str) -> String {
        let mut pieces = text.split("%(");
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (choices, rest) = piece.split_once(')').expect("the grammar closes each choice");
            let choices = Vec::from_iter(choices.split('|'));
            filled.extend([choices[self.rng.u32(..choices.len() as u32) as usize], rest]);
        }
        filled
    }

    fn with_numbers(&mut self, text: &str) -> String {
        let mut pieces = text.split('#');
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (limit, rest) = piece.split_at(piece.bytes().take_while(u8::is_ascii_digit).count());
            filled += &match limit.parse() {
                Ok(limit) => format!("{}{rest}", self.rng.u32(1..=limit)),
                Err(_) => format!("{}u{}", self.constant(), &rest[1..]),
            };
        }
        filled
    }

    fn constant(&mut self) -> u32 {
        match self.rng.u32(..4) {
            0 => edge_case(&mut self.rng),
            1 => self.rng.u32(..),
            _ => self.rng.u32(..) >> self.rng.u32(16..32),
        }
    }

    fn fill(&mut self, mark: &str, scope: Scope, nesting: u32, depth: u32) -> Node {
        let masked = scope.without(Scope::UNIFORM).without(Scope::WHOLE_WARP);
        let apart = masked.without(Scope::MASKED);
        match mark {
            "w" => self.expression(Sort::Word, depth),
            "l" => self.expression(Sort::Long, depth),
            "f" => self.expression(Sort::Float, depth),
            "d" => self.expression(Sort::Double, depth),
            "c" => self.expression(Sort::Condition, depth),
            "T" => self.block(scope.with(Scope::MASKED).with(Scope::UNIFORM).with(Scope::BEFORE_TOTALS), nesting),
            "U" => self.block(scope.with(Scope::MASKED).with(Scope::UNIFORM).with(Scope::WHOLE_WARP), nesting),
            "W" => self.block(scope.without(Scope::UNIFORM), nesting),
            "M" => self.block(masked, nesting),
            "S" => self.block(apart, nesting),
            "L" => self.block(apart.with(Scope::LOOP), nesting),
            "F" => self.block(Scope::FUNCTION, nesting),
            "E" => self.block(apart.with(Scope::EXIT), 1),
            _ => unreachable!("the grammar has no mark ${mark}"),
        }
    }

    fn block(&mut self, scope: Scope, nesting: u32) -> Node {
        let length = self.rng.u32(match (self.kind, nesting) {
            (Kind::Cooperative, 0) => 2..=4,
            (Kind::Cooperative, _) | (Kind::Order, 0) => 1..=2,
            (_, 0) => 4..=9,
            _ => 1..=3,
        });
        let statement = |_| {
            let may_nest = self.rng.u32(..self.kind.most_nesting()) >= nesting;
            let nests = |form: &Form| ["$U", "$W", "$M", "$S", "$L", "$F"].iter().any(|mark| form.text.contains(mark));
            let form = self.pick(Sort::Statement, false, |form| scope.allows(form.needs) && (may_nest || !nests(form)));
            self.expand(Sort::Statement, form, scope, nesting + 1, 0)
        };
        Node { sort: Sort::Block, text: String::new(), scope, children: (0..length).map(statement).collect() }
    }

    fn expression(&mut self, sort: Sort, depth: u32) -> Node {
        let percent_leaves = match (sort, depth) {
            (Sort::Condition, _) => 70,
            _ if self.kind == Kind::Cooperative => 60 + 40 * depth,
            (_, 0) => 5,
            (Sort::Word, 1) => 55,
            (Sort::Word, _) => 100,
            (_, 1 | 2) => 30 * depth,
            _ => 100,
        };
        let leaf = depth > 2 || self.rng.u32(..100) < percent_leaves;
        let form = self.pick(sort, leaf, |_| true);
        self.expand(sort, form, Scope::NONE, 0, depth + 1)
    }

    fn pick(&mut self, sort: Sort, leaf: bool, allowed: impl Fn(&Form) -> bool) -> Form {
        let forms = grammar::forms(sort);
        let lists: &[&[Form]] = match (self.kind, sort) {
            (Kind::Defined, _) => &[forms.common, forms.defined],
            (Kind::Racy, _) => &[forms.common, forms.racy],
            (Kind::Cooperative, Sort::Statement) => &[forms.common, forms.defined, cooperative::STATEMENTS],
            (Kind::Cooperative, Sort::Word) => &[forms.common, cooperative::WORDS],
            (Kind::Cooperative, _) => &[forms.common],
            (Kind::Order, _) => &[order::STATEMENTS],
        };
        let usable = |form: &&Form| !leaf && form.since <= self.capability && allowed(form);
        let mut choices: Vec<_> = lists.iter().copied().flatten().filter(usable).collect();
        if choices.is_empty() {
            choices.extend(forms.leaves);
        }
        let ticket = self.rng.u32(..choices.iter().map(|form| form.weight).sum::<u32>());
        let mut tickets = choices.iter().flat_map(|&&form| std::iter::repeat_n(form, form.weight as usize));
        tickets.nth(ticket as usize).expect("the ticket is below the total weight")
    }
}
