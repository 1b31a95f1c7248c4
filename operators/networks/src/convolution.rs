//! Convolution as a matrix product of the kernels and the unfolded image (im2col; Chellapilla et
//! al. 2006), and max pooling.

use std::ops::Range;

use ndarray::linalg::general_mat_mul;
use ndarray::{ArrayView2, ArrayViewMut2, Axis, Slice};

use crate::{Shape, Tensor};

/// Images are unfolded about so many output pixels at a time, which stays in the cache.
const PIXELS_PER_PRODUCT: usize = 512;

/// A square window that slides over a map.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// Pixels along its side.
    pub size: usize,
    /// Pixels between its positions.
    pub stride: usize,
    /// How far it reaches beyond each edge.
    pub padding: usize,
}

impl Window {
    /// One pixel at a time, which makes a convolution a dense layer.
    pub const PIXEL: Window = Window::centred(1, 1);

    /// A window that is centred on every `stride`th pixel.
    pub const fn centred(size: usize, stride: usize) -> Window {
        Window { size, stride, padding: size / 2 }
    }

    /// Windows that lie side by side.
    pub const fn tiled(size: usize) -> Window {
        Window { size, stride: size, padding: 0 }
    }

    fn positions(self, side: usize) -> usize {
        (side + 2 * self.padding - self.size) / self.stride + 1
    }

    /// The positions at which a row or column of the window is inside the map.
    fn inside(self, tap: usize, side: usize) -> Range<usize> {
        let first = self.padding.saturating_sub(tap).div_ceil(self.stride);
        let end = (side + self.padding).saturating_sub(tap).div_ceil(self.stride);
        first..end.min(self.positions(side))
    }

    /// Calls `visit(tap, position, pixel, count)` for each tap of the window and each row of its
    /// positions: `count` positions in a row see pixels that are a stride apart.
    #[inline(always)]
    fn slide(self, side: usize, mut visit: impl FnMut(usize, usize, usize, usize)) {
        let positions = self.positions(side);
        for down in 0..self.size {
            for across in 0..self.size {
                let columns = self.inside(across, side);
                for row in self.inside(down, side).filter(|_| !columns.is_empty()) {
                    let y = row * self.stride + down - self.padding;
                    let x = columns.start * self.stride + across - self.padding;
                    let position = row * positions + columns.start;
                    visit(down * self.size + across, position, y * side + x, columns.len());
                }
            }
        }
    }
}

/// One convolution's sizes.
#[derive(Clone, Copy)]
struct Unfolding {
    input: Shape,
    output: Shape,
    window: Window,
    /// Whether the kernels lie with the output map last, not first.
    is_transposed: bool,
}

impl Unfolding {
    /// The rows of the unfolded matrix: one for each input map and tap.
    fn depth(self) -> usize {
        self.input.maps * self.window.size * self.window.size
    }

    /// The images that are unfolded together.
    fn group(self) -> usize {
        (PIXELS_PER_PRODUCT / self.output.area()).clamp(1, self.input.images.max(1))
    }

    fn groups(self) -> impl Iterator<Item = Range<usize>> {
        let (images, group) = (self.input.images, self.group());
        (0..images).step_by(group).map(move |first| first..images.min(first + group))
    }

    /// Room for a group's unfolded matrix. The padding is never written to, and so stays zero.
    fn buffer(self) -> Vec<f32> {
        vec![0.0; self.depth() * self.group() * self.output.area()]
    }

    /// Calls `visit(entry, pixel, count)` for each run of the unfolded matrix of some images.
    #[inline(always)]
    fn runs(self, images: &Range<usize>, mut visit: impl FnMut(usize, usize, usize)) {
        let Unfolding { input, output, window, .. } = self;
        let (width, taps) = (self.group() * output.area(), window.size * window.size);
        let first_pixel = |map: usize, image: usize| (map * input.images + image) * input.area();
        if window == Window::PIXEL {
            let count = images.len() * input.area();
            (0..input.maps)
                .for_each(|map| visit(map * width, first_pixel(map, images.start), count));
            return;
        }
        let mut runs = Vec::new();
        window
            .slide(input.side, |tap, at, pixel, count| runs.push((tap * width + at, pixel, count)));
        for map in 0..input.maps {
            for (at, image) in images.clone().enumerate() {
                let (entries, pixels) =
                    (map * taps * width + at * output.area(), first_pixel(map, image));
                runs.iter().for_each(|(entry, pixel, count)| {
                    visit(entries + entry, pixels + pixel, *count)
                });
            }
        }
    }

    fn unfold<'b>(
        self,
        maps: &[f32],
        images: &Range<usize>,
        into: &'b mut [f32],
    ) -> ArrayView2<'b, f32> {
        self.runs(images, |entry, pixel, count| {
            let entries = &mut into[entry..][..count];
            match self.window.stride {
                1 => entries.copy_from_slice(&maps[pixel..][..count]),
                stride => (entries.iter_mut().zip(maps[pixel..].chunks(stride)))
                    .for_each(|(entry, pixels)| *entry = pixels[0]),
            }
        });
        matrix(into, self.depth()).slice_axis_move(Axis(1), self.columns(&(0..images.len())))
    }

    /// The adjoint of `unfold`: adds each entry to the pixel that it came from.
    fn fold(self, unfolded: &[f32], images: &Range<usize>, maps: &mut [f32]) {
        self.runs(images, |entry, pixel, count| {
            let (entries, pixels) = (&unfolded[entry..][..count], &mut maps[pixel..]);
            match self.window.stride {
                1 => pixels.iter_mut().zip(entries).for_each(|(sum, entry)| *sum += entry),
                stride => (pixels.chunks_mut(stride).zip(entries))
                    .for_each(|(sum, entry)| sum[0] += entry),
            }
        });
    }

    fn columns(self, images: &Range<usize>) -> Slice {
        Slice::from(images.start * self.output.area()..images.end * self.output.area())
    }

    fn kernels(self, values: &[f32]) -> ArrayView2<'_, f32> {
        match self.is_transposed {
            true => matrix(values, self.depth()).reversed_axes(),
            false => matrix(values, self.output.maps),
        }
    }

    fn forward(self, maps: &[f32], kernels: &[f32]) -> Vec<f32> {
        let (mut values, mut buffer) = (vec![0.0; self.output.len()], self.buffer());
        let mut output = matrix_mut(&mut values, self.output.maps);
        for images in self.groups() {
            let unfolded = self.unfold(maps, &images, &mut buffer);
            let part = output.slice_axis_mut(Axis(1), self.columns(&images));
            multiply(self.kernels(kernels), unfolded, 0.0, part);
        }
        values
    }

    fn kernel_gradient(self, maps: &[f32], gradient: ArrayView2<f32>) -> Vec<f32> {
        let (mut sums, mut buffer) = (vec![0.0; self.output.maps * self.depth()], self.buffer());
        for images in self.groups() {
            let unfolded = self.unfold(maps, &images, &mut buffer);
            let sums = match self.is_transposed {
                true => matrix_mut(&mut sums, self.depth()).reversed_axes(),
                false => matrix_mut(&mut sums, self.output.maps),
            };
            multiply(gradient.slice_axis(Axis(1), self.columns(&images)), unfolded.t(), 1.0, sums);
        }
        sums
    }

    fn input_gradient(self, kernels: &[f32], gradient: ArrayView2<f32>) -> Vec<f32> {
        let (mut sums, mut buffer) = (vec![0.0; self.input.len()], self.buffer());
        for images in self.groups() {
            let mut unfolded = matrix_mut(&mut buffer, self.depth());
            let unfolded = unfolded.slice_axis_mut(Axis(1), self.columns(&(0..images.len())));
            let part = gradient.slice_axis(Axis(1), self.columns(&images));
            multiply(self.kernels(kernels).reversed_axes(), part, 0.0, unfolded);
            self.fold(&buffer, &images, &mut sums);
        }
        sums
    }
}

impl<'a> Tensor<'a> {
    /// Convolves with kernels that lie as PyTorch's do: `[output map, input map, row, column]`.
    pub fn convolve(&self, kernels: &Tensor<'a>, window: Window) -> Tensor<'a> {
        self.convolution(kernels, window, false)
    }

    /// A dense layer on each window, whose weights lie as `[input map, row, column, output map]`.
    pub fn dense(&self, weights: &Tensor<'a>, window: Window) -> Tensor<'a> {
        self.convolution(weights, window, true)
    }

    fn convolution(&self, kernels: &Tensor<'a>, window: Window, is_transposed: bool) -> Tensor<'a> {
        let input = self.shape();
        let maps = kernels.values().len() / (input.maps * window.size * window.size);
        let output = Shape { maps, side: window.positions(input.side), ..input };
        let plan = Unfolding { input, output, window, is_transposed };
        let values = plan.forward(self.values(), kernels.values());
        Tensor::derived(values, output, &[self, kernels], move |step, gradient| {
            let (input, kernels, gradient) =
                (&step.inputs[0], &step.inputs[1], matrix(&gradient, maps));
            let of_input =
                input.is_tracked().then(|| plan.input_gradient(kernels.values(), gradient));
            vec![of_input.unwrap_or_default(), plan.kernel_gradient(input.values(), gradient)]
        })
    }

    /// The greatest value in each window. Of equal ones, the first takes the gradient.
    pub fn max_pool(&self, window: Window) -> Tensor<'a> {
        let input = self.shape();
        let output = Shape { side: window.positions(input.side), ..input };
        let mut pairs = Vec::new();
        window.slide(input.side, |_, position, pixel, count| {
            pairs.extend((0..count).map(|at| (position + at, pixel + at * window.stride)));
        });
        let mut values = vec![f32::NEG_INFINITY; output.len()];
        for (tops, map) in values.chunks_mut(output.area()).zip(self.values().chunks(input.area()))
        {
            pairs
                .iter()
                .for_each(|&(position, pixel)| tops[position] = tops[position].max(map[pixel]));
        }
        Tensor::derived(values, output, &[self], move |step, mut gradient| {
            let mut sums = vec![0.0; input.len()];
            let inputs =
                sums.chunks_mut(input.area()).zip(step.inputs[0].values().chunks(input.area()));
            let outputs = gradient.chunks_mut(output.area()).zip(step.values.chunks(output.area()));
            for ((sums, map), (left, tops)) in inputs.zip(outputs) {
                for &(position, pixel) in &pairs {
                    let taken = left[position] * f32::from(map[pixel] == tops[position]);
                    sums[pixel] += taken;
                    left[position] -= taken;
                }
            }
            vec![sums]
        })
    }
}

pub(crate) fn matrix(values: &[f32], rows: usize) -> ArrayView2<'_, f32> {
    ArrayView2::from_shape((rows, values.len() / rows), values).expect("the values fill the rows")
}

pub(crate) fn matrix_mut(values: &mut [f32], rows: usize) -> ArrayViewMut2<'_, f32> {
    let shape = (rows, values.len() / rows);
    ArrayViewMut2::from_shape(shape, values).expect("the values fill the rows")
}

/// `into = a · b + kept · into`
pub(crate) fn multiply(
    a: ArrayView2<f32>,
    b: ArrayView2<f32>,
    kept: f32,
    mut into: ArrayViewMut2<f32>,
) {
    general_mat_mul(1.0, &a, &b, kept, &mut into);
}
