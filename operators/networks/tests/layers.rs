//! Layers against their definitions, and gradients against finite differences.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use soilflow_networks::{Adam, Shape, Tensor, Window};

fn random(count: usize, seed: u64) -> Vec<f32> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    (0..count).map(|_| rng.random_range(-1.0..1.0)).collect()
}

/// A variable with the shape of feature maps.
fn maps<'a>(variable: &Tensor<'a>, maps: usize, images: usize, side: usize) -> Tensor<'a> {
    Tensor::new(vec![0.0; maps * images * side * side], Shape { maps, images, side }).plus(variable)
}

/// Checks a function of variables with these lengths, through a random weighting of its values.
fn check(lengths: &[usize], function: impl for<'a> Fn(&[Tensor<'a>]) -> Tensor<'a>) {
    const STEP: f32 = 1e-3;
    let mut values =
        Vec::from_iter(lengths.iter().zip(1..).map(|(&count, seed)| random(count, seed)));
    let evaluate = |values: &[Vec<f32>]| {
        let variables = Vec::from_iter(values.iter().map(|values| Tensor::variable(values)));
        let output = function(&variables);
        let output = output.times(&Tensor::new(random(output.values().len(), 0), output.shape()));
        (output.values().iter().copied().map(f64::from).sum::<f64>(), output.gradients(&variables))
    };
    for (variable, gradient) in evaluate(&values).1.into_iter().enumerate() {
        assert_eq!(gradient.len(), lengths[variable]);
        let largest = gradient.iter().fold(0.0, |most: f32, part| most.max(part.abs()));
        for at in (0..gradient.len()).step_by(gradient.len() / 40 + 1) {
            let value = values[variable][at];
            let [above, below, _] = [STEP, -STEP, 0.0].map(|step| {
                values[variable][at] = value + step;
                evaluate(&values).0
            });
            let expected = (above - below) as f32 / (2.0 * STEP);
            let error = (gradient[at] - expected).abs();
            assert!(error < 0.01 * largest, "{variable}, {at}: {} for {expected}", gradient[at]);
        }
    }
}

#[test]
fn a_convolution_is_the_sum_under_each_window() {
    for (size, stride, side, images) in
        [(3, 1, 13, 4), (7, 2, 9, 2), (1, 2, 5, 2), (1, 1, 2, 130), (3, 2, 1, 3)]
    {
        let (input, kernels) =
            (random(2 * images * side * side, 1), random(3 * 2 * size * size, 2));
        let output = Tensor::of_images(&input, 2, side)
            .convolve(&Tensor::constant(&kernels), Window::centred(size, stride));
        let out = side.div_ceil(stride);
        assert_eq!(output.shape(), Shape { maps: 3, images, side: out });
        for (image, values) in output.by_image().iter().enumerate() {
            for (at, found) in values.iter().enumerate() {
                let term = |tap: usize| {
                    let y = (at / out % out * stride + tap / size % size).checked_sub(size / 2)?;
                    let x = (at % out * stride + tap % size).checked_sub(size / 2)?;
                    let pixel = ((image * 2 + tap / size / size) * side + y) * side + x;
                    (x < side && y < side)
                        .then(|| input[pixel] * kernels[at / out / out * 2 * size * size + tap])
                };
                let expected: f32 = (0..2 * size * size).filter_map(term).sum();
                assert!(
                    (found - expected).abs() < 1e-5,
                    "size {size}, stride {stride}, side {side}"
                );
            }
        }
    }
}

#[test]
fn max_pooling_ignores_the_padding_and_gives_a_tie_to_one_pixel() {
    let values = [-1.0, -1.0, -7.0, -4.0, -5.0, -6.0, -3.0, -8.0, -2.0];
    let variables = [Tensor::variable(&values)];
    let input = maps(&variables[0], 1, 1, 3);
    assert_eq!(input.max_pool(Window::centred(3, 2)).values(), [-1.0, -1.0, -3.0, -2.0]);
    let gradients = input.max_pool(Window::tiled(2)).gradients(&variables);
    assert_eq!(gradients[0], [1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
}

#[test]
fn the_gradients_of_convolutions_match_finite_differences() {
    for (size, stride, side, images) in [(3, 1, 13, 4), (3, 2, 5, 2), (1, 1, 2, 3)] {
        let (window, lengths) =
            (Window::centred(size, stride), [2 * images * side * side, 6 * size * size]);
        check(&lengths, |of| maps(&of[0], 2, images, side).convolve(&of[1], window));
        check(&lengths, |of| maps(&of[0], 2, images, side).dense(&of[1], window));
    }
}

#[test]
fn the_gradients_of_other_layers_match_finite_differences() {
    check(&[54], |of| maps(&of[0], 2, 3, 3).max_pool(Window::centred(3, 2)));
    check(&[54, 2, 2], |of| maps(&of[0], 2, 3, 3).normalised(1e-3).0.times(&of[1]).plus(&of[2]));
    check(&[24], |of| {
        let input = maps(&of[0], 2, 3, 2);
        input.times(&input.mean_pool().sigmoid()).stacked(&input.relu().plus(&input))
    });
}

#[test]
fn the_gradients_of_losses_match_finite_differences() {
    let targets =
        Vec::from_iter(random(12, 3).into_iter().zip([0.5, 0.0, 2.0].into_iter().cycle()));
    check(&[12], |of| maps(&of[0], 3, 4, 1).squared_loss(&targets));
    check(&[12], |of| maps(&of[0], 3, 4, 1).focal_loss(&[(0, 1.0), (2, 0.5), (1, 2.0), (2, 0.5)]));
    check(&[18], |of| maps(&of[0], 3, 6, 1).contrastive_loss(0.5));
}

#[test]
fn adam_moves_by_its_rate_against_a_steady_gradient_and_skips_what_has_none() {
    let (mut adam, mut moved, mut idle) = (Adam::new(1e-7, 0.5), vec![1.0, 0.0], vec![1.0]);
    for _ in 0..2 {
        adam.step(0.1, vec![&mut moved, &mut idle], &[vec![30.0, -0.2], vec![]]);
    }
    assert!((moved[0] - 0.7075).abs() < 1e-4 && (moved[1] - 0.195).abs() < 1e-4, "{moved:?}");
    assert_eq!(idle, [1.0]);
}
