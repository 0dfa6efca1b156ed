# A node of the docker and kind back ends. windthrow makes the build context: this file, stack/ and toolbox/.
# BASE is any Debian or Ubuntu image that has the stack's Python; $WINDTHROW_BASE_IMAGE sets it.
ARG BASE=python:3.15-slim
FROM ${BASE}
USER root

RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 nftables \
    && rm -rf /var/lib/apt/lists/*

ARG JAVA=
RUN if [ -n "$JAVA" ] && ! command -v java; then \
        apt-get update && apt-get install --yes --no-install-recommends default-jre-headless procps \
        && rm -rf /var/lib/apt/lists/*; \
    fi

ARG PYTHON=3.15
RUN python${PYTHON} -m venv --without-pip /windthrow/stack && mkdir /windthrow/work /windthrow/shared

COPY stack /windthrow/stack/lib/python${PYTHON}/site-packages
WORKDIR /windthrow/stack

# The stack's scripts name the Python of the machine that fetched them. And without bytecode, every process would compile
# its imports again; a file that does not compile (some packages ship templates) fails only if it is ever imported.
# The stack's own Python would run its packages' .pth files here, where there is a route out.
RUN find lib/*/site-packages -maxdepth 2 -path 'lib/*/site-packages/bin/*' -type f | while read -r script; do \
        if head -n 2 "$script" | grep -qE "^(#!|'''exec' ).*python"; then sed -i "1c#!$PWD/bin/python" "$script"; fi; \
        mv "$script" bin/; \
    done \
    && { python${PYTHON} -I -m compileall -qq -j 0 -x '/tests/' --invalidation-mode unchecked-hash "$PWD/lib" || true; }

COPY toolbox /windthrow/toolbox
RUN python${PYTHON} -I -m compileall -qq -x '/future/' --invalidation-mode unchecked-hash /windthrow/toolbox
WORKDIR /windthrow/work
