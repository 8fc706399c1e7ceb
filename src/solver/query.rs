//! A denoiser's answers to a message about a whole vector.

use crate::Message;
use crate::denoiser::Denoiser;
use crate::operator::{Block, Sums};

/// [`Denoiser::denoise`] or [`Denoiser::score`].
type Query<'a> = fn(&(dyn Denoiser + 'a), usize, Message<'_>, &mut [f64], &mut [f64]);

/// Writes the answers, in parallel parts if the denoiser is separable.
pub(super) fn ask<'a>(
    denoiser: &(dyn Denoiser + 'a),
    query: Query<'a>,
    message: Message<'_>,
    first: &mut [f64],
    second: &mut [f64],
) {
    let mut block = Block::new(first);
    block.state[0] = second;
    let update = |block: Block<'_>| {
        query(denoiser, block.first, message.slice(block.range()), block.work, block.state[0]);
        Sums::default()
    };
    if denoiser.is_separable() {
        block.update_in_parts(&update)
    } else {
        update(block)
    };
}
