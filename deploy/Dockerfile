# From the root of a checkout:
#
#   docker build -f deploy/Dockerfile -t utter .
#   docker run --memory 2g -p 127.0.0.1:8080:8080 -e UTTER_API_KEY -v utter-voices:/voices utter
#
# MODELS are downloaded into the image, so that a replica starts without a network. Serve others
# than the default with: docker run ... utter -m MODEL -m MODEL
#
# PROGRAMS has FFmpeg, for aac and for uploads in M4A or WebM. An empty value makes a smaller image.
#
# The server's memory budget stays within nine tenths of --memory. 2g suits any Piper voice and
# Kokoro.

FROM debian:12-slim AS build
ARG MODELS=en_US-ljspeech-medium
WORKDIR /source
COPY . .
RUN bash -c 'source scripts/setup.sh && install_packages "${build_packages[@]}" dpkg-dev'
RUN cmake -S . -B build -G Ninja -DUTTER_TESTS=OFF -DUTTER_SPEAKER=OFF \
    && cmake --build build --target utter_cli
RUN mkdir debian && touch debian/control \
    && dpkg-shlibdeps -O build/utter > libraries
RUN for model in $MODELS; do HF_HOME=/models build/utter pull "$model" || exit; done

FROM debian:12-slim
ARG PROGRAMS=ffmpeg
COPY --from=build /source/libraries /tmp/libraries
RUN apt-get update \
    && apt-get satisfy -y --no-install-recommends "$(cut -d= -f2- /tmp/libraries)" \
        ca-certificates libespeak-ng1 $PROGRAMS \
    && rm -r /var/lib/apt/lists/* /tmp/libraries \
    && install -d -o 10001 -g 10001 /voices
COPY --from=build --chown=10001:10001 /models /models
COPY --from=build /source/build/utter /usr/local/bin/utter
ENV HF_HOME=/models UTTER_CACHE=/tmp/packed
USER 10001:10001
VOLUME /voices
EXPOSE 8080
ENTRYPOINT ["utter", "serve", "--host", "0.0.0.0", "--voices", "/voices"]
