# Put TROPEROOM_PUBLIC_URL and any other settings in deploy/.env, then: docker compose up -d
name: troperoom

services:
  relay:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    restart: unless-stopped
    env_file: .env
    environment:
      TROPEROOM_PUBLIC_URL: ${TROPEROOM_PUBLIC_URL:?set it in .env, such as https://stories.example.org}
      TROPEROOM_OWNER_TOKEN: ${TROPEROOM_OWNER_TOKEN:?set it in .env to 32 or more random characters}
      TROPEROOM_TRUSTED_PROXIES: 172.30.87.0/24
    volumes:
      - data:/data
      - stories:/stories
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ulimits:
      nofile: 65536

  caddy:
    image: caddy:2
    restart: unless-stopped
    environment:
      TROPEROOM_PUBLIC_URL: ${TROPEROOM_PUBLIC_URL}
      TROPEROOM_NODES: relay:8737
    ports: ["80:80", "443:443"]
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data

networks:
  default:
    ipam:
      config:
        - subnet: 172.30.87.0/24

volumes:
  data:
  stories:
  certificates:
