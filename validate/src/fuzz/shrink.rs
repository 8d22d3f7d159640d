//! Cuts a kernel down while it still fails. Every cut keeps a kernel safe, and a defined one defined.

use anyhow::Result;

use super::syntax::{Node, Scope, Sort};

/// How many candidates are compiled and run together.
const BATCH: usize = 24;

/// `first_failing` returns the place of the first candidate that still fails. The search ends when none does.
pub fn shrink(mut body: Node, mut first_failing: impl FnMut(&[Node]) -> Result<Option<usize>>) -> Result<Node> {
    'smaller: loop {
        let mut candidates = cuts(&body);
        candidates.sort_by_cached_key(Node::size);
        candidates.dedup();
        for batch in candidates.chunks(BATCH) {
            if let Some(place) = first_failing(batch)? {
                body = batch[place].clone();
                continue 'smaller;
            }
        }
        return Ok(body);
    }
}

/// Every tree that is one cut smaller than `node`.
fn cuts(node: &Node) -> Vec<Node> {
    let with_children = |children: Vec<Node>| Node { children, text: node.text.clone(), ..*node };
    let mut smaller = match node.sort {
        Sort::Block => shorter_blocks(node).into_iter().map(with_children).collect(),
        Sort::Statement => vec![],
        _ => simpler_expressions(node),
    };
    for (place, child) in node.children.iter().enumerate() {
        smaller.extend(cuts(child).into_iter().map(|cut| with_children(spliced(&node.children, place, &[cut]))));
    }
    smaller
}

fn shorter_blocks(block: &Node) -> Vec<Vec<Node>> {
    let statements = &block.children;
    let mut shorter = vec![];
    for (place, statement) in statements.iter().enumerate() {
        shorter.push(spliced(statements, place, &[]));
        if place > 0 {
            shorter.extend([statements[..place].to_vec(), statements[place..].to_vec(), vec![statement.clone()]]);
        }
        let inner = statement.children.iter().filter(|child| child.sort == Sort::Block && child.fits(block.scope));
        shorter.extend(inner.map(|inner| spliced(statements, place, &inner.children)));
    }
    shorter
}

fn simpler_expressions(expression: &Node) -> Vec<Node> {
    let operands = expression.children.iter().filter(|operand| operand.sort == expression.sort).cloned();
    let text = match expression.sort {
        Sort::Word => "v0",
        Sort::Long => "u64(v0)",
        Sort::Float => "__uint_as_float(v0)",
        Sort::Double => "double(v0)",
        _ => "v0 < v1",
    };
    let leaf = Node { sort: expression.sort, text: text.into(), scope: Scope::NONE, children: vec![] };
    operands.chain((!expression.children.is_empty()).then_some(leaf)).collect()
}

fn spliced(nodes: &[Node], place: usize, replacement: &[Node]) -> Vec<Node> {
    [&nodes[..place], replacement, &nodes[place + 1..]].concat()
}

#[cfg(test)]
mod tests {
    use super::super::generate::{Kernel, Kind};
    use super::*;

    /// Whether every statement stands where what it needs holds.
    fn is_sound(node: &Node) -> bool {
        let allowed = |child: &Node| node.sort != Sort::Block || node.scope.allows(child.scope);
        node.children.iter().all(|child| allowed(child) && is_sound(child))
    }

    fn bodies(kind: Kind) -> impl Iterator<Item = Node> {
        (0..).map(move |seed| Kernel::generate(kind, seed, 90).body)
    }

    #[test]
    fn every_cut_is_smaller_and_sound() {
        for body in [Kind::Defined, Kind::Racy, Kind::Cooperative, Kind::Order]
            .into_iter()
            .flat_map(|kind| bodies(kind).take(6))
        {
            assert!(cuts(&body).iter().all(|cut| cut.size() < body.size() && is_sound(cut)));
        }
    }

    #[test]
    fn leaves_only_the_statement_that_fails() {
        let fails = |body: &Node| body.indented().contains("__umulhi");
        for body in bodies(Kind::Defined).filter(fails).take(5) {
            let small = shrink(body, |candidates| Ok(candidates.iter().position(fails))).unwrap();
            let statements: usize = small.children.iter().map(|block| block.children.len()).sum();
            assert!(fails(&small) && statements == 1 && small.size() < 16, "{}", small.indented());
        }
    }
}
