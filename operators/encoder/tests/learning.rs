//! The encoder learns what it should from simulated images.

use ndarray::{Array2, Array4, Axis, s};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use soilflow_encoder::{EMBEDDING, Encoder, EncoderError};

const CHANNELS: usize = 6;

/// Each image has its own level in each channel, and some texture.
fn images(count: usize, side: usize, seed: u64) -> Array4<f32> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut normal = || rng.sample::<f32, _>(StandardNormal);
    let levels = Array4::from_shape_simple_fn((count, 1, 1, CHANNELS), &mut normal);
    Array4::from_shape_simple_fn((count, side, side, CHANNELS), || 0.2 * normal()) + levels
}

/// The mean of each of the first two channels.
fn truth(images: &Array4<f32>) -> Array2<f32> {
    Array2::from_shape_fn((images.len_of(Axis(0)), 2), |(image, channel)| {
        images.slice(s![image, .., .., channel]).mean().unwrap_or(0.0)
    })
}

#[test]
fn fine_tuning_learns_each_task_from_the_labels_it_has() {
    for side in [1, 2] {
        let (seen, unseen) = (images(216, side, 1), images(50, side, 2));
        let mut labels = truth(&seen).mapv(Some);
        labels.slice_mut(s![..;4, 1]).fill(None);
        let mut encoder = Encoder::new(side, CHANNELS, 2, 7);
        encoder.fine_tune(seen.view(), labels.view(), &[1.0, 1.5]).unwrap();

        let encoded = encoder.encode(unseen.view()).unwrap();
        assert_eq!(encoded.embeddings.dim(), (50, EMBEDDING));
        let error = (encoded.predictions - truth(&unseen)).pow2().mean_axis(Axis(0)).unwrap();
        let unexplained = error / truth(&unseen).var_axis(Axis(0), 0.0);
        assert!(unexplained.iter().all(|&share| share < 0.25), "side {side}: {unexplained}");
    }
}

#[test]
fn pretraining_depends_on_the_seed_alone() {
    let untrained = Encoder::new(2, CHANNELS, 1, 7);
    let [first, second] = [(); 2].map(|()| {
        let mut encoder = untrained.clone();
        encoder.pretrain(images(20, 2, 1).view()).unwrap();
        encoder
    });
    assert!(first == second && first != untrained);
}

#[test]
fn arrays_of_the_wrong_shape_are_refused() {
    let mut encoder = Encoder::new(2, CHANNELS, 2, 7);
    assert!(matches!(encoder.encode(images(3, 1, 1).view()), Err(EncoderError::Shape(_))));
    assert!(matches!(encoder.pretrain(images(0, 2, 1).view()), Err(EncoderError::Shape(_))));
    let labels = Array2::from_elem((2, 2), None);
    let result = encoder.fine_tune(images(3, 2, 1).view(), labels.view(), &[1.0, 1.0]);
    assert!(matches!(result, Err(EncoderError::Shape(_))));
}
