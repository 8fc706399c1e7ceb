//! Recovers a photograph from a third of its coefficients under a randomised cosine transform.
//!
//! The matrix would take 11 GB, and is never formed. The picture that this writes shows the
//! original, the solution of least norm and VAMP's estimate, from left to right.
//!
//! Run it with `cargo run --release --example image [FOLDER]`.

pub mod figures;

use std::io::Cursor;
use std::time::Instant;

use figures::{Fallible, save};
use onsager::Moments;
use onsager::channel::Gaussian;
use onsager::denoiser::{ChannelDenoiser, MonteCarlo};
use onsager::operator::{Dct, Diagonal, HaarWavelet, Operator, Product};
use onsager::solver::{Method, Problem, Solver};

const SIDE: usize = 256;
const PIXELS: usize = SIDE * SIDE;
const SHIFTS: usize = 16;

fn main() -> Fallible {
    let original = decode(include_bytes!("data/astronaut.png"))?;
    let transform = Product::new(Dct::new(PIXELS)?, Diagonal::random_signs(PIXELS, 0)?)?;
    let camera = Product::subsampled(transform, PIXELS / 3, 1)?;
    let mut observations = vec![0.0; PIXELS / 3];
    camera.apply(&original, &mut observations);

    // The rows are orthonormal, so the transpose is the pseudo-inverse.
    let mut least_norm = vec![0.0; PIXELS];
    camera.apply_transpose(&observations, &mut least_norm);
    let recovered = recover(&camera, &observations)?;

    println!("least norm: PSNR {:.1} dB", psnr(&least_norm, &original));
    println!("VAMP: PSNR {:.1} dB", psnr(&recovered, &original));
    save("image.png", encode(&[&original, &least_norm, &recovered])?)
}

/// Knows only that the pixels lie between 0 and 1, and that pictures have few large wavelets.
fn recover(camera: &dyn Operator, observations: &[f64]) -> onsager::Result<Vec<f64>> {
    let wavelets = HaarWavelet::image(SIDE, SIDE)?;
    let filter = |noisy: &[f64], noise: f64, out: &mut [f64]| shrink(&wavelets, noisy, noise, out);
    let problem = Problem::new(
        camera,
        MonteCarlo::new(filter, Moments { mean: 0.5, variance: 1.0 / 12.0 })?,
        ChannelDenoiser::new(&Gaussian::NOISELESS, observations)?,
    )?;

    let clock = Instant::now();
    let solution = Solver::new().with_method(Method::Vamp).with_tolerance(1e-3).solve(&problem)?;
    let (stop, iterations) = (solution.stop, solution.iterations);
    println!("VAMP {stop} after {iterations} iterations, in {:.2?}", clock.elapsed());
    Ok(solution.estimate)
}

/// Shrinks the wavelet coefficients that noise of this variance could explain. Averaging over
/// shifts of the picture hides the square edges of the wavelets.
fn shrink(wavelets: &HaarWavelet, noisy: &[f64], noise: f64, out: &mut [f64]) {
    let mut coefficients = vec![0.0; PIXELS];
    out.fill(0.0);
    for shift in 0..SHIFTS {
        let offset = shift * SIDE + 5 * shift % SHIFTS;
        let mut picture = noisy.to_vec();
        picture.rotate_left(offset);
        wavelets.apply(&picture, &mut coefficients);
        coefficients.iter_mut().for_each(|c| *c *= (1.0 - 3.0 * noise / c.powi(2)).max(0.0));
        wavelets.apply_transpose(&coefficients, &mut picture);
        picture.rotate_right(offset);
        out.iter_mut().zip(picture).for_each(|(mean, pixel)| *mean += pixel / SHIFTS as f64);
    }
}

/// The peak signal-to-noise ratio, in decibels.
fn psnr(estimate: &[f64], original: &[f64]) -> f64 {
    let error: f64 = estimate.iter().zip(original).map(|(a, b)| (a - b).powi(2)).sum();
    -10.0 * (error / PIXELS as f64).log10()
}

/// The pixels of a greyscale PNG, from 0 for black to 1 for white.
fn decode(file: &[u8]) -> Fallible<Vec<f64>> {
    let mut bytes = vec![0; PIXELS];
    png::Decoder::new(Cursor::new(file)).read_info()?.next_frame(&mut bytes)?;
    Ok(bytes.into_iter().map(|byte| f64::from(byte) / 255.0).collect())
}

/// A greyscale PNG of the pictures side by side.
fn encode(pictures: &[&[f64]]) -> Fallible<Vec<u8>> {
    let bytes: Vec<u8> = (0..SIDE)
        .flat_map(|row| pictures.iter().flat_map(move |picture| &picture[row * SIDE..][..SIDE]))
        .map(|pixel| (255.0 * pixel).round() as u8)
        .collect();
    let mut file = Vec::new();
    let encoder = png::Encoder::new(&mut file, (pictures.len() * SIDE) as u32, SIDE as u32);
    encoder.write_header()?.write_image_data(&bytes)?;
    Ok(file)
}
