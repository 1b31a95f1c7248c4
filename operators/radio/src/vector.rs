//! Vectors in three dimensions.

use std::ops::{Add, Mul, Sub};

use soilflow_records::{Real, real};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Vector(pub [f64; 3]);

impl Vector {
    pub fn dot(self, other: Vector) -> f64 {
        self.0[0] * other.0[0] + self.0[1] * other.0[1] + self.0[2] * other.0[2]
    }

    pub fn cross(self, other: Vector) -> Vector {
        let ([a, b, c], [x, y, z]) = (self.0, other.0);
        Vector([b * z - c * y, c * x - a * z, a * y - b * x])
    }

    pub fn length(self) -> f64 {
        self.dot(self).sqrt()
    }

    pub fn unit(self) -> Vector {
        self * self.length().recip()
    }

    /// The part at right angles to a unit vector.
    pub fn across(self, axis: Vector) -> Vector {
        self - axis * self.dot(axis)
    }

    pub fn stored(self) -> [Real; 3] {
        self.0.map(real)
    }
}

impl From<[Real; 3]> for Vector {
    fn from(stored: [Real; 3]) -> Vector {
        Vector(stored.map(|part| part.0))
    }
}

impl Add for Vector {
    type Output = Vector;

    fn add(self, other: Vector) -> Vector {
        Vector([self.0[0] + other.0[0], self.0[1] + other.0[1], self.0[2] + other.0[2]])
    }
}

impl Sub for Vector {
    type Output = Vector;

    fn sub(self, other: Vector) -> Vector {
        self + other * -1.0
    }
}

impl Mul<f64> for Vector {
    type Output = Vector;

    fn mul(self, factor: f64) -> Vector {
        Vector([self.0[0] * factor, self.0[1] * factor, self.0[2] * factor])
    }
}
