//! Each routine against its definition.

use ndarray::{Array1, Array2};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use soilflow_numeric::simd::{Doubles, Isa, Number, Portable, Quad, Singles};
use soilflow_numeric::{Cholesky, dot, eigenpairs, exponentiate, squared_distance, vectorised};

fn random(rows: usize, columns: usize) -> Array2<f64> {
    let mut rng = ChaCha8Rng::seed_from_u64(rows as u64);
    Array2::from_shape_simple_fn((rows, columns), || rng.random_range(-1.0..1.0))
}

fn largest(matrix: Array2<f64>) -> f64 {
    assert!(matrix.iter().all(|entry| entry.is_finite()));
    matrix.fold(0.0, |most, entry| entry.abs().max(most))
}

#[test]
fn cholesky_factorises_solves_and_inverts() {
    for size in [0, 1, 2, 13, 40, 300] {
        let (root, identity, sides) =
            (random(size, size), Array2::<f64>::eye(size), random(size, 3));
        let matrix = root.t().dot(&root) + &identity * 0.1;
        let factor = Cholesky::of(matrix.clone()).unwrap();
        assert!(largest(factor.upper().t().dot(&factor.upper()) - &matrix) < 1e-11);
        assert!(largest(matrix.dot(&factor.solve(sides.clone())) - sides) < 1e-10);
        let inverse = factor.inverse_factor();
        assert!(largest(inverse.t().dot(&inverse).dot(&matrix) - identity) < 1e-10);
    }
    for corner in [1.0, 0.5, f64::NAN, f64::INFINITY] {
        assert!(Cholesky::of(ndarray::array![[1.0, 1.0], [1.0, corner]]).is_none());
    }
}

#[test]
fn eigenpairs_rebuild_their_matrix_whatever_its_rank_or_scale() {
    let square = |root: Array2<f64>| root.t().dot(&root);
    let graded = Array1::from_iter((0..30).map(|at| 0.1_f64.powi(at)));
    let matrices = [
        random(1, 1),
        random(2, 2),
        random(90, 90),
        square(random(5, 60)),
        square(random(40, 30) * graded),
        random(7, 7) * 1e200,
        random(8, 8) * 1e-200,
        Array2::eye(6),
        Array2::ones((9, 9)),
        Array2::zeros((4, 4)),
    ];
    for matrix in matrices {
        let (pairs, symmetric) = (eigenpairs(matrix.view()), (&matrix + &matrix.t()) / 2.0);
        assert!(pairs.is_sorted_by(|a, b| a.0 >= b.0));
        let vectors = Array2::from_shape_fn(matrix.dim(), |(i, j)| pairs[j].1[i]);
        assert!(largest(vectors.t().dot(&vectors) - Array2::<f64>::eye(pairs.len())) < 1e-13);
        let rebuilt =
            (&vectors * Array1::from_iter(pairs.iter().map(|pair| pair.0))).dot(&vectors.t());
        assert!(largest(rebuilt - &symmetric) <= 1e-13 * largest(symmetric));
    }
    assert!(eigenpairs(ndarray::array![[f64::NAN]].view()).is_empty());
}

#[test]
fn sums_of_every_length_are_the_plain_ones() {
    for length in 0..100 {
        let a: Vec<f32> = (0..length).map(|i| (i * 7 % 11) as f32).collect();
        let b: Vec<f32> = (0..length).map(|i| (i * 5 % 13) as f32).collect();
        let pairs = || a.iter().zip(&b);
        assert_eq!(squared_distance(&a, &b), pairs().map(|(a, b)| (a - b).powi(2)).sum::<f32>());
        assert_eq!(dot(&a, &b), pairs().map(|(a, b)| a * b).sum::<f32>());
    }
}

#[test]
fn powers_of_e_are_those_of_the_standard_library() {
    let powers = Vec::from_iter((0..150_000).map(|step| -0.001 * f64::from(step)));
    let mut values = powers.clone();
    exponentiate(&mut values);
    for (power, value) in powers.iter().zip(values) {
        assert!((value / power.exp() - 1.0).abs() < 5e-14, "{power}");
    }
    let mut extremes = [f64::NEG_INFINITY, f64::NAN];
    exponentiate(&mut extremes);
    assert!((0.0..1e-300).contains(&extremes[0]) && extremes[1].is_nan());
}

/// Every operation, on numbers for which none rounds.
#[inline(always)]
fn check<S: Isa>(isa: S) {
    #[inline(always)]
    fn mixed<T: Number>(x: T) -> T {
        let quarter = x / x.like(4.0);
        (x * x).root().add_product(x, quarter).sub_product(x, x) + quarter.centred_fraction()
    }
    let values = [3.0, -1.0, 4.0, -9.0, 5.0, 7.0, -3.0, 0.0];
    let expected = values.map(|x: f64| x.abs() - 0.75 * x * x + x / 4.0 - (x / 4.0).round());
    let (singles, doubles) =
        (Singles::new(isa, values.map(|x| x as f32)), Doubles::new(isa, values));
    assert_eq!(values.map(mixed), expected);
    assert_eq!(mixed(doubles).values(), expected);
    assert_eq!(mixed(singles).values().map(f64::from), expected);
    assert_eq!((singles.sum(), doubles.sum(), doubles.abs().largest()), (6.0, 6.0, 9.0));
    assert_eq!((singles.largest(), singles.max(singles.like(4.0)).sum()), (7.0, 36.0));
    assert_eq!(singles.below(singles.like(3.0)).collect::<Vec<_>>(), [1, 3, 6, 7]);
    let three = doubles.like(3.0);
    assert_eq!(doubles.if_below(three, doubles, three).values(), doubles.min(three).values());
    assert_eq!(Singles::padded(isa, &[2.0, 3.0]).sum(), 5.0);
    let quad = Quad::new(isa, [2.0, -3.0, 0.0, -0.0]);
    assert_eq!(quad.agreement(quad.like(-5.0)).values(), [-1.0, 1.0, -1.0, 1.0]);

    let square = |across: usize, down: usize| -> [[f32; 8]; 8] {
        std::array::from_fn(|i| std::array::from_fn(|j| (down * i + across * j) as f32))
    };
    assert_eq!(isa.transpose(square(1, 8)), square(8, 1));
    let rows = [1.0, 2.0, 3.0, 4.0].map(|x| [x, 10.0 * x, 100.0 * x, 1000.0 * x]);
    assert_eq!(isa.row_sums(rows), [1111.0, 2222.0, 3333.0, 4444.0]);
}

#[test]
fn lanes_agree_with_plain_numbers_on_each_instruction_set() {
    check(Portable);
    vectorised!(|isa| check(isa));
}
