//! A sub-core's tensor core.

use super::Launch;
use super::issue::Issue;
use super::sm::Sm;
use super::sub_core::Port;
use super::units::Service;
use crate::profile::TimingTensor;
use crate::program::{Arrangement, Element, Factor, MatrixProduct, Operation, Queue};

/// The smallest `f64` product takes this long on an H100, which does twice as much in that time with 16 rows.
const LEAST_DOUBLE_CYCLES: u64 = 16;

/// The cycles that a product keeps the tensor core busy.
pub(super) fn busy_cycles(product: &MatrixProduct, rule: &TimingTensor) -> u64 {
    let form = &product.form;
    let results = match form.arrangement {
        Arrangement::Quads { .. } => product.results.len() * 32 * 32 / form.d.bits(),
        _ => form.rows * 8 * product.tiles(),
    };
    let products = (results * form.terms()) as u64;
    let per_cycle = if product.is_by_warpgroup() { rule.group_products } else { rule.products };
    let slowdown = if form.d == Element::F32 { rule.f32_slowdown } else { 1 };
    let multiplying = match form.a {
        Element::F64 => products.div_ceil(rule.double_products).max(LEAST_DOUBLE_CYCLES),
        element => {
            (slowdown * products * form.fused_element().unwrap_or(element).bits() as u64).div_ceil(16 * per_cycle)
        }
    };
    // Shared memory gives a register's worth a cycle. The four warps share `B`, and each has its own part of `A`.
    let read = |factor: &Factor, registers: usize| if let Factor::Shared(_) = factor { registers as u64 } else { 0 };
    multiplying.max(read(&product.a, 4 * form.a_registers()) + read(&product.b, product.tiles() * form.b_registers()))
}

impl Sm {
    pub(super) fn use_tensor_core(&mut self, launch: &Launch, issue: &Issue, now: u64) -> Service {
        let (rule, pc) = (&launch.rules.timing_tensor.rule, issue.group.pc);
        let (open, timer) =
            (&mut self.sub_cores[issue.sub_core].open[Port::Tensor as usize], &mut self.warps[issue.warp]);
        let mut written = now;
        for operation in launch.machine.code.instruction(pc).operations.iter().filter(|_| !issue.lanes.is_empty()) {
            let Operation::MatrixProduct(product) = operation else { continue };
            *open = now.max(*open) + busy_cycles(product, rule);
            match product.is_by_warpgroup() {
                true => timer.groups[Queue::Products as usize].latest = *open + rule.group_latency,
                false => written = *open + rule.latency,
            }
        }
        Service { begins: now, read: now, written, queue_open: 0 }
    }
}
