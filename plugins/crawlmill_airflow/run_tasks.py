"""The tasks that open and close a dump's run."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from airflow.sdk import Asset, get_current_context
from airflow.sdk.exceptions import AirflowFailException

from crawlmill.engine.records import fingerprint
from crawlmill.errors import AssetError, InputError, RecipeError
from crawlmill.pipeline.batches import code_fingerprint, store_plan
from crawlmill.pipeline.planning import make_plan, pin_assets
from crawlmill.recipe.loading import load_recipe
from crawlmill.sources.listing import list_inputs
from crawlmill.storage import open_store
from crawlmill_airflow.aws import connected
from crawlmill_airflow.history import History, Run, now
from crawlmill_airflow.operators import run_tags
from crawlmill_airflow.sensors import planned_state, pointers
from crawlmill_airflow.settings import require_ready

RELEASES = "crawlmill_releases"


@contextmanager
def _without_retries() -> Iterator[None]:
    try:
        yield
    except (AssetError, InputError, RecipeError) as error:
        raise AirflowFailException(str(error)) from None


def plan(dump: str) -> list[dict[str, Any]]:
    """Store the plan, having tried every model, and return the first step's batches."""
    context, deployment = get_current_context(), connected()
    params = dict(context["params"])
    with _without_retries():
        require_ready(deployment)
        recipe = load_recipe(
            params["recipe"] or deployment.recipe, [*deployment.overrides, *(params["overrides"] or ())]
        )
        pins, files = pin_assets(recipe), list_inputs([dump], deployment.crawl_root)[: params["limit_files"]]
        skipped = _named_files(params["skip_files"] or [], [file.name for file in files])
        state = store_plan(open_store(deployment.dataset(dump)), make_plan(recipe, pins, files, skipped))
    history, dag_run = History(state.store.uri, context["run_id"]), context["dag_run"]
    run = Run(
        run_id=context["run_id"],
        user=dag_run.triggering_user_name or str(dag_run.run_type.value),
        started=earlier.started if (earlier := history.run()) else now(),
        params=params | {"recipe": params["recipe"] or deployment.recipe},
        plan=state.plan_id,
        recipe_fingerprint=fingerprint([recipe.model_dump(mode="json"), pins]),
        code_fingerprint=code_fingerprint(),
        image=deployment.image if deployment.executor != "process" else "",
    )
    history.save_run(run)
    context["ti"].xcom_push(key="plan", value=[state.store.uri, state.plan_id])
    return pointers(state, state.plan.steps[0].name, deployment)


def _named_files(given: list[str], names: list[str]) -> list[str]:
    """Files may be given by name alone, or by the address that an error shows."""
    by_name = {name.rpartition("/")[2]: name for name in names}
    wanted = {text.strip().rpartition("/")[2] for text in given if text.strip()}
    if strangers := sorted(wanted - set(by_name)):
        raise InputError(f"skip_files: {strangers[0]} is not among this run's files.")
    if len(wanted) == len(names):
        raise InputError("skip_files leaves no file to read.")
    return [by_name[name] for name in wanted]


def publish() -> str:
    """Publish the release, and announce it on the dump's asset and on the one that all dumps share."""
    from crawlmill.stages import release

    context = get_current_context()
    connected()
    state = planned_state(context)
    with state.store.lock():
        state.make_current()
        manifest = release.publish(state)
    address, history = state.store.address(manifest.folder), History(state.store.uri, context["run_id"])
    if run := history.run():
        run.release = address
        history.save_run(run)
    for name in (context["dag"].dag_id, RELEASES):
        extra: dict[str, Any] = {"dataset": state.store.uri, "release": address, "documents": manifest.documents}
        context["outlet_events"][Asset(name=name)].extra = extra
    return address


def sweep(dump: str) -> None:
    """However the run ended: end its instances and total its costs."""
    context, deployment = get_current_context(), connected()
    if not deployment.enabled and not context["ti"].xcom_pull(task_ids="plan", key="plan"):
        return
    if deployment.executor == "ec2":
        from crawlmill_airflow.fleets.ec2 import Ec2Fleet

        print(
            "Instances ended:",
            Ec2Fleet(deployment).terminate_tagged(run_tags(context["dag"].dag_id, context["run_id"])),
        )
    History(deployment.dataset(dump), context["run_id"]).close()
