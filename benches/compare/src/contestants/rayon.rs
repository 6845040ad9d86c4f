use rayon::{ThreadPool, ThreadPoolBuilder};

use super::{Pool, Spawner, Task};
use crate::params::Params;

impl Pool for ThreadPool {
    fn start(params: &Params) -> Self {
        let builder = ThreadPoolBuilder::new().num_threads(params.workers);
        builder.build().expect("the pool starts")
    }
}

impl Spawner for ThreadPool {
    fn spawn(&self, task: impl Task) {
        ThreadPool::spawn(self, task);
    }
}
