"""Serves moto on loopback, checking signatures, with one Auto Scaling group and a role to sign as.

GET /test/state shows the account from inside moto. POST /test/reclaim adds a spot instance that is
marked for termination. A request that names the instance i-echo gets its own headers back.
"""

import io
import json
import sys
import threading
from datetime import UTC, datetime
from xml.sax.saxutils import escape

import boto3
from moto import settings
from moto.autoscaling.models import autoscaling_backends
from moto.core import DEFAULT_ACCOUNT_ID
from moto.ec2.models import ec2_backends
from moto.ec2.models.spot_requests import SpotInstanceRequest
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

REGION = "eu-west-1"
ZONE = "eu-west-1a"
PORT = int(sys.argv[1])

moto = DomainDispatcherApplication(create_backend_app)
ec2 = ec2_backends[DEFAULT_ACCOUNT_ID][REGION]
account = {}
actions = []


def client(service):
    return boto3.client(
        service,
        region_name=REGION,
        endpoint_url=f"http://127.0.0.1:{PORT}",
        aws_access_key_id="setup",
        aws_secret_access_key="setup",
    )


def add_group(name, tags):
    client("autoscaling").create_auto_scaling_group(
        AutoScalingGroupName=name,
        LaunchTemplate={"LaunchTemplateName": "nodes", "Version": "1"},
        MinSize=0,
        MaxSize=5,
        DesiredCapacity=1,
        AvailabilityZones=[ZONE],
        Tags=[{"Key": key, "Value": value} for key, value in tags.items()],
    )


def assume_role():
    def policy(**statement):
        return json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **statement}]})

    iam = client("iam")
    trust = policy(Principal={"AWS": "*"}, Action="sts:AssumeRole")
    role = iam.create_role(RoleName="host", AssumeRolePolicyDocument=trust)["Role"]
    # The role may do anything, so that only the host can refuse a write.
    iam.put_role_policy(RoleName="host", PolicyName="all", PolicyDocument=policy(Action="*", Resource="*"))
    keys = client("sts").assume_role(RoleArn=role["Arn"], RoleSessionName="host")["Credentials"]
    return {
        "accessKeyId": keys["AccessKeyId"],
        "secretAccessKey": keys["SecretAccessKey"],
        "sessionToken": keys["SessionToken"],
    }


def set_up():
    image = client("ec2").register_image(Name="node", Architecture="x86_64", RootDeviceName="/dev/xvda")
    # moto drops the architecture of an image that is registered.
    ec2.amis[image["ImageId"]].architecture = "x86_64"
    template = {"ImageId": image["ImageId"], "InstanceType": "m5.large"}
    client("ec2").create_launch_template(LaunchTemplateName="nodes", LaunchTemplateData=template)
    prefix = "k8s.io/cluster-autoscaler/"
    add_group("workers", {prefix + "my-cluster": "owned", prefix + "node-template/label/team": "workers"})
    add_group("database", {prefix + "another-cluster": "owned"})
    keys = assume_role()
    settings.INITIAL_NO_AUTH_ACTION_COUNT = 0
    actions.clear()
    account.update(keys=keys, image=image["ImageId"])


def state():
    groups = autoscaling_backends[DEFAULT_ACCOUNT_ID][REGION].autoscaling_groups
    group_of = {it.instance.id: name for name, group in groups.items() for it in group.instance_states}
    running = [
        {"id": it.id, "type": it.instance_type, "group": group_of.get(it.id)}
        for it in ec2.all_instances()
        if it.state != "terminated"
    ]
    return {**account, "actions": actions, "instances": running}


def reclaim():
    """moto never interrupts an instance, and does not say where a spot request was launched."""
    settings.INITIAL_NO_AUTH_ACTION_COUNT = float("inf")
    launch = {"ImageId": account["image"], "Placement": {"AvailabilityZone": ZONE}}
    client("ec2").request_spot_instances(InstanceCount=2, LaunchSpecification=launch)
    settings.INITIAL_NO_AUTH_ACTION_COUNT = 0
    marked, _spared = ec2.spot_instance_requests.values()
    now = datetime.now(UTC).replace(microsecond=0)
    SpotInstanceRequest.launched_availability_zone = ZONE
    SpotInstanceRequest.status = property(
        lambda it: {"Code": "marked-for-termination" if it is marked else "fulfilled", "UpdateTime": now}
    )
    return {"id": marked.instance_id, "markedUnixMs": int(now.timestamp()) * 1000}


@Request.application
def serve(request):
    if control := {"/test/state": state, "/test/reclaim": reclaim}.get(request.path):
        return Response(json.dumps(control()))
    body = request.get_data()
    actions.append(request.values.get("Action"))
    if request.values.get("InstanceId.1") == "i-echo":
        error = f"<Code>Echo</Code><Message>{escape(str(request.headers))}</Message>"
        return Response(f"<Response><Errors><Error>{error}</Error></Errors></Response>", 400)
    return Response.from_app(moto, {**request.environ, "wsgi.input": io.BytesIO(body)}, buffered=True)


server = make_server("127.0.0.1", PORT, serve, threaded=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
set_up()
print("Ready", flush=True)
threading.Event().wait()
