//! A single machine is an agent pool of one node. Its ID is `pool/mark`, since a later pool may take the name.

use cloudplug_sdk::{
    Failure, FailureKind, Launch, Machine, MachineState, Machines, Outcome, OwnedMachine, Progress, host,
    short_hash,
};

use crate::api::Api;
use crate::pool::Pool;
use crate::{Aks, definition, operation, probe, size, vm};

const MAX_POOLS: usize = 100;

impl Machines for Aks {
    fn create_machine(launch: &Launch) -> Outcome<(Machine, Progress)> {
        let api = Api::new()?;
        // A key leads to one of two names. Both are read, since the first may have been taken at an earlier try.
        let own = Some(launch.name.clone()).filter(|name| definition::is_pool_name(name));
        let (mut free, mut inherited) = (None, None);
        for name in own.into_iter().chain([derived_name(&launch.key)]) {
            match api.pool_if_any(&name)? {
                Some(pool) if pool.machine_key() == Some(&launch.key) => return found(&api, &pool),
                Some(pool) if name == launch.name && api.config.takes_over(&pool) && !pool.is_deleting() => {
                    inherited = Some(pool);
                }
                // It may be gpu-provisioner's.
                Some(pool) if api.config.take_over_gpu_provisioner => pool.expect_readable()?,
                Some(_) => {}
                None => free = free.or(Some(name)),
            }
        }
        if let Some(pool) = inherited {
            return found(&api, &pool);
        }
        if let Some(machine) = launch.made_earlier() {
            return Ok((machine, Progress::Done));
        }
        let taken =
            || Failure::invalid("NameTaken", format!("other pools have the names for {}", launch.name));
        let name = free.ok_or_else(taken)?;
        probe::expect_deletable()?;
        match api.put_pool(&name, ("if-none-match", "*"), &definition::of_machine(&name, launch)?) {
            Ok(response) => {
                let machine = Machine::new(format!("{name}/{}", launch.key), None, MachineState::Creating);
                Ok((machine, operation::started(&name, &response)))
            }
            Err(failure) => {
                refused(&api, &name, launch, failure.context(format!("cannot create pool {name}")))
            }
        }
    }

    fn get_machine(id: &str) -> Outcome<OwnedMachine> {
        let api = Api::new()?;
        describe(&api, &owned_pool(&api, id)?)
    }

    fn list_machines() -> Outcome<Vec<OwnedMachine>> {
        let api = Api::new()?;
        let pools = api.pools()?;
        pools.iter().try_for_each(Pool::expect_known_owner)?;
        let described =
            pools.iter().filter(|pool| api.config.owns_machine(pool)).map(|it| describe(&api, it));
        // A pool may go between the two reads.
        described
            .filter(|it| !it.as_ref().is_err_and(|failure| failure.kind == FailureKind::NotFound))
            .collect()
    }

    fn delete_machine(id: &str) -> Outcome<Progress> {
        let api = Api::new()?;
        let pool = owned_pool(&api, id)?;
        if pool.is_deleting() {
            return Ok(Progress::Done);
        }
        Ok(operation::started(&pool.name, &api.delete_pool(&pool.name, pool.version())?))
    }
}

fn derived_name(key: &str) -> String {
    format!("m{}", String::from_iter(short_hash(&format!("{key}/{}", host::owner())).chars().skip(5)))
}

/// A pool that is still being made needs no operation of its own: the listing shows how it ends.
fn found(api: &Api, pool: &Pool) -> Outcome<(Machine, Progress)> {
    // The pool exists, so no failure here may say that nothing was made.
    let machine = vm::machine(api, pool).map_err(|failure| failure.with_kind(FailureKind::Transient))?;
    Ok((machine, Progress::Done))
}

fn refused(api: &Api, name: &str, launch: &Launch, failure: Failure) -> Outcome<(Machine, Progress)> {
    match failure.kind {
        // An earlier try may have got there first, and a shortage may leave a failed pool behind.
        FailureKind::Conflict | FailureKind::InsufficientCapacity | FailureKind::Quota => {
            let pool =
                api.pool_if_any(name).map_err(|_| failure.clone().with_kind(FailureKind::Transient))?;
            match pool.filter(|pool| pool.machine_key() == Some(&launch.key)) {
                Some(pool) if failure.kind == FailureKind::Conflict => found(api, &pool),
                Some(pool) => Ok((found(api, &pool)?.0, Progress::Failed(failure))),
                None => Err(failure),
            }
        }
        FailureKind::Invalid if api.pools().is_ok_and(|pools| pools.len() >= MAX_POOLS) => {
            let limit = format!("each machine is an agent pool, and a cluster holds {MAX_POOLS}");
            Err(failure.with_kind(FailureKind::Quota).context(limit).for_account())
        }
        _ => Err(failure),
    }
}

fn owned_pool(api: &Api, id: &str) -> Outcome<Pool> {
    let parts = id.split_once('/').filter(|(name, mark)| definition::is_pool_name(name) && !mark.is_empty());
    let (name, _) =
        parts.ok_or_else(|| Failure::invalid("InvalidMachine", format!("{id:?} is no machine's ID")))?;
    let pool = api.pool(name).map_err(|failure| failure.context(format!("pool {name}")))?;
    if pool.machine_id().as_deref() != Some(id) {
        pool.expect_readable()?;
        return Err(Failure::not_found("NotFound", format!("pool {name} is not the machine {id}")));
    }
    if !api.config.owns_machine(&pool) {
        return Err(Failure::not_owned(format!("pool {name}")));
    }
    Ok(pool)
}

fn describe(api: &Api, pool: &Pool) -> Outcome<OwnedMachine> {
    let missing =
        || Failure::invalid("NoVmSize", format!("Azure gives no vmSize or priority for pool {}", pool.name));
    let mut placement = pool.placement().ok_or_else(missing)?;
    let key = pool.machine_key().map(String::from);
    // Our own pools were given the catalog's spelling.
    if key.is_none()
        && let Ok(size) = size::find(api, &placement.instance_type)
    {
        placement.instance_type = size.name;
    }
    Ok(OwnedMachine {
        labels: pool.labels().map(|(key, value)| (key.clone(), value.clone())).collect(),
        image: pool.image().map(Into::into),
        ..OwnedMachine::new(vm::machine(api, pool)?, key, placement)
    })
}
