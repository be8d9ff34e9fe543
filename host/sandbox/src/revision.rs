//! A configured plugin as a [`Cloud`].

use std::sync::Arc;

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use cloudplug_model::{
    Capabilities, Cloud, Failure, FailureKind, Group, GroupSpec, Incident, InstanceType, Launch, Machine,
    NodeShape, Notice, Offering, Outcome, OwnedMachine, Progress, RequiredGrants, Traits,
};
use tokio::time::Instant;

use crate::call::{self, Call};
use crate::interface::Linked;
use crate::limiter::{CallLimiter, CallPermit};
use crate::schema::Schema;
use crate::state::{Environment, Function, GuestState};
use crate::{lower, validate};

/// Any word of user data that is this long may be a token.
const MIN_TOKEN_BYTES: usize = 12;

pub(crate) struct ConfiguredPlugin {
    linked: Arc<Linked>,
    class_schema: Arc<Schema>,
    environment: Arc<Environment>,
    limiter: CallLimiter,
    sha256: Option<String>,
}

/// Runs one function in a new instance, and checks its answer. This is a macro because the generated
/// interfaces share no trait.
macro_rules! call {
    ($self:ident, $function:expr, $interface:ident.$method:ident($($argument:expr),*), $check:expr $(, concealing $secrets:expr)?) => {{
        let function = $function;
        let _permit = $self.acquire_permit(function).await;
        let pre = &$self.linked.pre;
        let mut call = Call::new(GuestState::store(pre.engine(), $self.environment.clone(), function), $self.sha256());
        $($secrets.for_each(|secret| call.store.data_mut().log.conceal(secret));)?
        let span = call.span.clone();
        let supervisor = call.store.data_mut().supervisor();
        let work = async {
            let instance = pre.instantiate_async(&mut call.store).await?;
            $interface.load(&mut call.store, &instance)?.$method(&mut call.store, $($argument),*).await
        };
        let answer = span.around(supervisor.run(work)).await;
        call.finish(answer, $check)
    }};
}

impl ConfiguredPlugin {
    pub(crate) fn new(
        linked: Arc<Linked>,
        class_schema: Arc<Schema>,
        environment: Arc<Environment>,
        sha256: Option<String>,
    ) -> Self {
        Self {
            linked,
            class_schema,
            limiter: CallLimiter::new(environment.limits.concurrent_calls),
            environment,
            sha256,
        }
    }

    /// Takes a permit from this revision's limit, and then one from the whole pool's.
    async fn acquire_permit(&self, function: Function) -> [CallPermit<'_>; 2] {
        let queued = Instant::now();
        let permit = [self.limiter.take(function.access).await, self.linked.pool.take(function.access).await];
        metrics::histogram!("cloudplug_plugin_wait_seconds", "provider" => self.environment.provider.clone())
            .record(queued.elapsed());
        permit
    }

    /// Returns the JSON that was checked, so that the plugin cannot read it another way.
    fn parameters(&self, parameters: &str) -> Outcome<String> {
        let parameters =
            serde_json::from_str(parameters).map_err(|error| format!("they are not JSON: {error}"));
        let checked =
            parameters.and_then(|value| self.class_schema.check(&value).map(|()| value.to_string()));
        checked.map_err(|problem| {
            let message = format!("the NodeClass's parameters do not suit the plugin: {problem}");
            Failure::new(FailureKind::Invalid, "InvalidParameters", message)
        })
    }
}

fn exported<'a, T>(interface: &'a Option<T>, name: &str) -> Outcome<&'a T> {
    interface.as_ref().ok_or_else(|| {
        let message = format!("the plugin does not export the interface {name}");
        Failure::new(FailureKind::Unsupported, "NotExported", message)
    })
}

#[async_trait]
impl Cloud for ConfiguredPlugin {
    fn capabilities(&self) -> Capabilities {
        self.linked.capabilities()
    }

    fn sha256(&self) -> Option<&str> {
        self.sha256.as_deref()
    }

    fn last_denial(&self) -> Option<Incident> {
        self.environment.last_denial.lock().clone()
    }

    async fn probe(&self) -> Outcome<Traits> {
        let plugin = &self.linked.plugin;
        call!(self, Function::read("probe"), plugin.call_probe(), |traits, state| {
            validate::traits(traits, &*state.environment.http, &*state.environment.cluster, &state.log)
        })
    }

    async fn poll(&self, token: &str) -> Outcome<Progress> {
        let plugin = &self.linked.plugin;
        call!(self, Function::read("poll"), plugin.call_poll(token), call::progress)
    }

    async fn list_groups(&self) -> Outcome<Vec<Group>> {
        let groups = exported(&self.linked.groups, "groups")?;
        call!(self, Function::read("list-groups"), groups.call_list_groups(), |list, state| {
            validate::groups(list, &state.log)
        })
    }

    async fn get_group(&self, id: &str) -> Outcome<Group> {
        let groups = exported(&self.linked.groups, "groups")?;
        call!(self, Function::read("get-group"), groups.call_get_group(id), |group, state| {
            validate::group_with_id(group, id, &state.log)
        })
    }

    async fn list_members(&self, group: &Group) -> Outcome<Vec<Machine>> {
        let (groups, group) = (exported(&self.linked.groups, "groups")?, lower::group(group));
        call!(self, Function::read("list-members"), groups.call_list_members(&group), |list, state| {
            validate::machines(list, &state.log)
        })
    }

    async fn template(&self, group: &Group) -> Outcome<NodeShape> {
        let (groups, group) = (exported(&self.linked.groups, "groups")?, lower::group(group));
        call!(self, Function::read("template"), groups.call_template(&group), |shape, _| validate::shape(
            shape
        ))
    }

    async fn resize(&self, group: &Group, size: u32) -> Outcome<Progress> {
        let (groups, group) = (exported(&self.linked.groups, "groups")?, lower::group(group));
        call!(self, Function::write("resize"), groups.call_resize(&group, size), call::progress)
    }

    async fn remove_members(&self, group: &Group, members: &[Machine]) -> Outcome<Progress> {
        let (groups, group) = (exported(&self.linked.groups, "groups")?, lower::group(group));
        let members: Vec<_> = members.iter().map(lower::machine).collect();
        let function = Function::write("remove-members");
        call!(self, function, groups.call_remove_members(&group, &members), call::progress)
    }

    async fn list_instance_types(&self, parameters: &str) -> Outcome<Vec<InstanceType>> {
        let (catalog, parameters) =
            (exported(&self.linked.catalog, "catalog")?, self.parameters(parameters)?);
        let function = Function::read("list-instance-types");
        call!(self, function, catalog.call_list_instance_types(&parameters), |list, state| {
            validate::instance_types(list, &state.log)
        })
    }

    async fn list_offerings(&self, parameters: &str) -> Outcome<Vec<Offering>> {
        let (catalog, parameters) =
            (exported(&self.linked.catalog, "catalog")?, self.parameters(parameters)?);
        call!(
            self,
            Function::read("list-offerings"),
            catalog.call_list_offerings(&parameters),
            |list, state| { validate::offerings(list, &state.log) }
        )
    }

    async fn create_group(&self, spec: &GroupSpec) -> Outcome<Progress> {
        let admin = exported(&self.linked.group_admin, "group-admin")?;
        let spec = lower::group_spec(spec, self.parameters(&spec.parameters)?);
        call!(self, Function::write("create-group"), admin.call_create_group(&spec), call::progress)
    }

    async fn delete_group(&self, group: &Group) -> Outcome<Progress> {
        let (admin, group) = (exported(&self.linked.group_admin, "group-admin")?, lower::group(group));
        call!(self, Function::delete("delete-group"), admin.call_delete_group(&group), call::progress)
    }

    async fn create_machine(&self, launch: &Launch) -> Outcome<(Machine, Progress)> {
        let machines = exported(&self.linked.machines, "machines")?;
        let lowered = lower::launch(launch, &self.environment.owner, self.parameters(&launch.parameters)?);
        let user_data =
            launch.user_data.as_ref().map(|data| String::from_utf8_lossy(&data.0)).unwrap_or_default();
        let words = user_data.split(|c: char| c.is_whitespace() || "'\"=".contains(c));
        // Clouds take it in base64, so that is how a logged request would show it.
        let encoded = launch
            .user_data
            .iter()
            .flat_map(|data| [STANDARD_NO_PAD, URL_SAFE_NO_PAD].map(|it| it.encode(&data.0)));
        let encoded = Vec::from_iter(encoded);
        let secrets = words.chain(encoded.iter().map(String::as_str));
        let secrets = secrets.filter(|word| word.len() >= MIN_TOKEN_BYTES && *word != launch.name);
        let check = |(machine, progress), state: &GuestState| {
            Ok((validate::machine(machine, &state.log)?, call::progress(progress, state)?))
        };
        call!(self, Function::write("create-machine"), machines.call_create_machine(&lowered), check, concealing secrets)
    }

    async fn get_machine(&self, id: &str) -> Outcome<OwnedMachine> {
        let machines = exported(&self.linked.machines, "machines")?;
        call!(self, Function::read("get-machine"), machines.call_get_machine(id), |found, state| {
            validate::owned_machine_with_id(found, id, &state.log)
        })
    }

    async fn list_machines(&self) -> Outcome<Vec<OwnedMachine>> {
        let machines = exported(&self.linked.machines, "machines")?;
        call!(self, Function::read("list-machines"), machines.call_list_machines(), |list, state| {
            validate::owned_machines(list, &state.log)
        })
    }

    async fn delete_machine(&self, id: &str) -> Outcome<Progress> {
        let machines = exported(&self.linked.machines, "machines")?;
        call!(self, Function::delete("delete-machine"), machines.call_delete_machine(id), call::progress)
    }

    async fn list_notices(&self) -> Outcome<Vec<Notice>> {
        let notices = exported(&self.linked.notices, "notices")?;
        call!(self, Function::read("list-notices"), notices.call_list_notices(), |list, state| {
            validate::notices(list, &state.log)
        })
    }

    async fn required_grants(&self) -> Outcome<RequiredGrants> {
        let grants = exported(&self.linked.grants, "grants")?;
        let (linked, schema) = (self.linked.clone(), self.class_schema.clone());
        let ungranted = Self::new(linked, schema, self.environment.ungranted(), self.sha256.clone());
        call!(ungranted, Function::read("required-grants"), grants.call_required_grants(), |text, _| {
            validate::required_grants(&text)
        })
    }
}
