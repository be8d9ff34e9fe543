//! What the interface promises, and what goes wrong when a plugin breaks its word.

pub(super) struct CheckRule {
    pub name: &'static str,
    pub promise: &'static str,
    pub harm: &'static str,
    pub needs_write: bool,
}

macro_rules! rules {
    ($($constant:ident $name:literal $needs_write:literal $promise:literal $harm:literal;)*) => {
        $(pub(super) const $constant: &CheckRule =
            &CheckRule { name: $name, promise: $promise, harm: $harm, needs_write: $needs_write };)*
        pub(super) const ALL: &[&CheckRule] = &[$($constant),*];
    };
}

rules! {
    WORKS "works" false
    "Each function succeeds on a healthy cloud, within the Provider's grants."
    "The Provider is not Ready, or cannot scale. The cause may also be its config, its Secret or the cloud.";

    EXAMPLE "example" false
    "The example that describe gives is a valid Provider spec."
    "Operators copy it, and read in it which grants the plugin asks for.";

    PROBE "probe" false
    "Probe uses the grants and credentials, and fails if the cloud refuses them."
    "A wrong Secret shows only when the cluster needs a machine.";

    VALID_SHAPES "valid-shapes" false
    "Answers follow Kubernetes' rules, no more is reserved than there is, and each offering is of a listed type."
    "The host drops the answer or a part of it, or plans for Nodes that no pod fits on.";

    STABLE_IDS "stable-ids" false
    "A group or machine has the same id in every call, from the moment the cloud accepts it."
    "The host takes it for gone, buys another, and removes a Node that is running pods.";

    WHOLE_LISTINGS "whole-listings" false
    "A listing has every page or is a failure, never a part. Only stock and prices may be left out."
    "What is left out reads as gone, so its Nodes are removed and it is bought again.";

    FAILURE_KINDS "failure-kinds" false
    "A 429 is throttled, a 401 unauthorized, and a 5xx, a lost answer or half of one transient."
    "The host gives up on what would have passed, or keeps calling a cloud that asked for rest.";

    TRUE_NOT_FOUND "true-not-found" false
    "Only the cloud's own word that an object is gone is not-found. A proxy's 404 is not."
    "The host forgets a machine that is still running and billed.";

    NO_CRASHES "no-crashes" false
    "Whatever comes back, the plugin classifies it and returns."
    "A crash hides the cloud's reason, and makes the host treat a refused write as one in doubt.";

    NO_RETRIES "no-retries" false
    "Neither the plugin nor its SDK repeats a request that failed. The host decides on that."
    "Retries multiply under the host's own, and a repeated write may happen twice.";

    NO_SLEEPS "no-sleeps" false
    "The plugin never waits. It answers pending, or throttled with retry-after-ms, and the host waits."
    "The call holds one of the Provider's few instances, and a write that times out is left in doubt.";

    OWNERSHIP "ownership" false
    "The plugin lists only machines, and deletes only machines and groups, that carry host.owner()."
    "One cluster collects another's machines as orphans.";

    LISTED_AS_MADE "listed-as-made" true
    "What was made is listed with its key, name and placement, and a single machine is never a group."
    "After a restart the host cannot find what it bought, or two of its controllers fight over it.";

    REPEATABLE_WRITES "repeatable-writes" true
    "A create that is repeated with the same key makes nothing more, even if the first answer was lost."
    "Each timeout or restart buys a second machine that nobody uses.";

    WRITES_IN_DOUBT "writes-in-doubt" true
    "A write that may have happened is transient. Any other failure says that nothing changed."
    "The host starts over with a new key, and the first machine is never deleted.";

    PARTIAL_WRITES "partial-writes" true
    "Once a write has gone through, a later failure in the same call is transient."
    "Any other kind says that nothing was made, so a machine that is billed is reported as never bought.";

    REFUSALS "refusals" true
    "A disk that the cloud cannot give, and a group's name that is taken, are invalid."
    "The user silently gets something else, or the host asks for ever.";

    STALE_WRITES "stale-writes" true
    "Resize and remove-members are a conflict if the cloud's target is no longer the group's."
    "A size planned from an old reading undoes another's change, and the cloud picks machines to destroy.";

    EXACT_CHANGES "exact-changes" true
    "Resize sets that size, and a removal takes exactly the machines named and lowers the target for each."
    "A machine that was not drained is destroyed, or the cloud replaces the one that was.";

    GONE_AFTER_DELETE "gone-after-delete" true
    "A deletion can be repeated, and in the end delete and get are not-found and the listing lacks it."
    "The NodeClaim or NodeGroup never finishes deleting, or finishes while the machine is still billed.";

    SECRET_USER_DATA "secret-user-data" true
    "User data stays out of operation tokens."
    "Tokens are stored in Kubernetes objects, where anyone who may read them could join a Node to the cluster.";
}
