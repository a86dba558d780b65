from omegaconf import OmegaConf

from trialscope._settings.config import Flattener


def test_a_secret_is_not_copied_to_another_name():
    config = OmegaConf.create({"db": {"password": "swordfish"}, "job": {"run": "mysql -p${db.password}"}})
    flattener = Flattener()
    flattener.add(config.job)
    assert flattener.settings == {"run": "mysql -p***"}


def test_references_are_followed_and_no_resolver_is_run():
    config = OmegaConf.create(
        """
        width: 8
        home: ${oc.env:PATH}
        model: {width: "${width}", name: "net-${.width}", data: "${home}", loop: "${.loop}", depth: "???"}
        """
    )
    flattener = Flattener()
    flattener.add({"model": config.model})
    assert flattener.settings == {
        "model.width": 8,
        "model.name": "net-8",
        "model.data": "${oc.env:PATH}",
        "model.loop": "${.loop}",
        "model.depth": "???",
    }
