# Works from any folder. The shell takes the path apart, because make would split it at spaces.
IN_CHECKOUT := cd "$(shell dirname "$(strip $(MAKEFILE_LIST))")" &&

.PHONY: help install demo lint test

help:
	@echo "make demo     install, then run the whole job on a simulated shop in ./demo"
	@echo "make test     install, then run the linters and all tests"
	@echo "make lint     install, then run only the linters"
	@echo "make install  install into ./.venv"

install:
	@$(IN_CHECKOUT) sh scripts/install.sh

demo: install
	@$(IN_CHECKOUT) .venv/bin/nightfill demo --home demo

lint: install
	$(IN_CHECKOUT) .venv/bin/ruff check .
	$(IN_CHECKOUT) .venv/bin/ruff format --check .
	$(IN_CHECKOUT) .venv/bin/mypy
	$(IN_CHECKOUT) .venv/bin/lint-imports

test: lint
	$(IN_CHECKOUT) .venv/bin/pytest
