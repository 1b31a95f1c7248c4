# Each target first installs the system packages that it needs, or names them.

.PHONY: demo install test lint bench setup

demo: setup
	cargo run --locked -- demo

install: setup
	cargo install --locked --path jobs

test:
	@scripts/setup gdal-bin
	scripts/test

lint: setup
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- --deny warnings
	scripts/python -m ruff check
	scripts/python -m ruff format --check
	git ls-files -z '*.py' | xargs -0 -n1 scripts/python -m mypy

bench: setup
	cargo bench --locked --bench targets -- $(ONLY)

setup:
	@scripts/setup
