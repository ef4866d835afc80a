//! A domain: a protection tag, so that its peers reach no other domain's memory.

use std::sync::Arc;

use vipl::raw::{Nic, Tag};

use crate::error::Result;
use crate::fabric::Fabric;

pub struct Domain {
    pub fabric: Arc<Fabric>,
    pub tag: Tag,
}

impl Domain {
    pub fn open(fabric: Arc<Fabric>) -> Result<Self> {
        let tag = fabric.nic.create_tag()?;
        Ok(Self { fabric, tag })
    }

    pub fn nic(&self) -> &Nic {
        &self.fabric.nic
    }
}

impl Drop for Domain {
    fn drop(&mut self) {
        // All that carried the tag has gone, so this fails only if the agent has too.
        let _ = self.nic().destroy_tag(self.tag);
    }
}
