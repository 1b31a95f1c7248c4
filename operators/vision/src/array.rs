//! Small helpers on slices.

pub(crate) fn mean(values: &[f32]) -> f32 {
    values.iter().sum::<f32>() / values.len() as f32
}

/// The mean and the standard deviation.
pub(crate) fn moments(values: &[f32]) -> [f32; 2] {
    let centre = mean(values);
    let squares: f32 = values.iter().map(|value| (value - centre).powi(2)).sum();
    [centre, (squares / values.len() as f32).sqrt()]
}

/// The items at some positions.
pub(crate) fn select<T: Clone>(items: &[T], positions: &[usize]) -> Vec<T> {
    positions.iter().map(|&at| items[at].clone()).collect()
}
