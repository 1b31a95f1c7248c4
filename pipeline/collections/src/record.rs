//! Values of any type, which keep that type's order.

use std::any::Any;
use std::cmp::Ordering;
use std::fmt::Debug;
use std::rc::Rc;
use std::sync::Arc;

use differential_dataflow::Data;

pub(crate) const ONE_TYPE: &str = "a record is read as the type that it was made of";

trait Value: Any + Debug {
    /// Values of different types are in the order of their types' ids.
    fn compare(&self, other: &dyn Any) -> Ordering;
}

impl<D: Data> Value for D {
    fn compare(&self, other: &dyn Any) -> Ordering {
        match other.downcast_ref() {
            Some(other) => self.cmp(other),
            None => self.type_id().cmp(&other.type_id()),
        }
    }
}

/// A value that stays on its worker.
#[derive(Clone, Debug)]
pub(crate) struct Record(Rc<dyn Value>);

impl Record {
    pub fn new<D: Data>(value: D) -> Record {
        Record(Rc::new(value))
    }

    pub fn get<D: Data>(&self) -> &D {
        let value: &dyn Any = &*self.0;
        value.downcast_ref().expect(ONE_TYPE)
    }

    pub fn take<D: Data>(self) -> D {
        let value: Rc<dyn Any> = self.0;
        Rc::unwrap_or_clone(value.downcast().expect(ONE_TYPE))
    }
}

/// A value of any type that can go to another thread, for code that is to be compiled once.
#[derive(Clone, Debug)]
pub struct AnyValue(Arc<dyn Value + Send + Sync>);

impl AnyValue {
    /// Hides a value's type.
    pub fn new<D: Data + Send + Sync>(value: D) -> AnyValue {
        AnyValue(Arc::new(value))
    }

    /// The value. It panics if that has another type.
    pub fn get<D: Data>(&self) -> &D {
        let value: &dyn Any = &*self.0;
        value.downcast_ref().expect(ONE_TYPE)
    }

    pub(crate) fn into_any(self) -> Arc<dyn Any + Send + Sync> {
        self.0
    }
}

macro_rules! ordered_by_value {
    ($($wrapper:ty),*) => {$(
        impl Ord for $wrapper {
            fn cmp(&self, other: &Self) -> Ordering {
                Value::compare(&*self.0, &*other.0)
            }
        }

        impl PartialOrd for $wrapper {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                Some(self.cmp(other))
            }
        }

        impl PartialEq for $wrapper {
            fn eq(&self, other: &Self) -> bool {
                self.cmp(other).is_eq()
            }
        }

        impl Eq for $wrapper {}
    )*};
}

ordered_by_value!(Record, AnyValue);
