//! A dry run changes nothing, and says what would have happened.

use super::rig::*;
use super::simulation::site::Site;
use crate::*;

const DRY_RUN: ProviderSettings = ProviderSettings { dry_run: true, ..SETTINGS };

#[tokio::test(start_paused = true)]
async fn the_autoscaler_may_ask_for_more_but_not_for_less_and_its_request_is_only_recorded() {
    let mut rig = TestFleet::new(&[("a", 2)]).await;
    rig.provider().configure(DRY_RUN).await;
    assert_eq!(rig.view("a").autoscaling_bounds(), (2, 1000));
    let refused = Err(Refusal::Held(Hold::DryRun { replicas: None }));
    assert_eq!(rig.group("a").increase(3).await, refused);
    let tainted = rig.set_removal_taint("machine-0001", true);
    assert_eq!(rig.group("a").delete(&tainted).await, refused);
    assert_eq!(rig.view("a").declined_increase.map(|it| it.delta), Some(3));

    rig.provider().configure(SETTINGS).await;
    rig.pass(minutes(10)).await;
    assert_eq!((rig.cloud.account().all_writes(), rig.view("a").declined_increase), (0, None));
}

#[tokio::test(start_paused = true)]
async fn a_pause_stops_the_recording_too() {
    let rig = TestFleet::new(&[("a", 2)]).await;
    rig.provider().configure(ProviderSettings { paused: true, ..DRY_RUN }).await;
    assert_eq!(rig.group("a").increase(3).await, Err(Refusal::Held(Hold::Paused)));
    assert_eq!((rig.view("a").autoscaling_bounds(), rig.view("a").declined_increase), ((2, 2), None));
}

#[tokio::test(start_paused = true)]
async fn a_claim_is_told_its_offering_and_price_and_is_bought_when_the_dry_run_ends() {
    let mut site = Site::stocked();
    site.host().provider.configure(DRY_RUN).await;
    let claim = site.create_claim(0);
    site.pass(minutes(60)).await;
    let told = site.status(&claim).obstacle.as_ref().unwrap().to_string();
    assert_eq!(told, "DryRun: would buy on-demand small in a at 0.1 an hour");
    assert_eq!(site.cloud.account().all_writes(), 0);
    site.host().provider.configure(SETTINGS).await;
    site.until(|site| site.status(&claim).phase == Phase::Running).await;
}
