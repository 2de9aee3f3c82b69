#version 120

uniform struct p3d_LightSourceParameters {
    vec4 position;
    sampler2DShadow shadowMap;
    mat4 shadowViewMatrix;
} p3d_LightSource[1];
uniform mat4 p3d_ViewMatrix;

uniform sampler2D base_texture;
uniform sampler2D glow_texture;
uniform sampler2D finish_texture;  // Roughness in green and metal in blue, as in glTF.
uniform vec4 base_color;
uniform vec3 glow;
uniform vec4 finish;  // Metal, roughness, 1 if unlit, and the alpha below which nothing is drawn.
uniform float square;  // The size of the ground's squares; 0 on an actor.
uniform float aside;  // How far they have slid along X.
uniform vec3 haze;  // The distances where it starts and where it hides all, and the size of a texel of shadow.
uniform vec3 backdrop;

varying vec3 own_position;
varying vec3 position;
varying vec3 normal;
varying vec4 color;
varying vec2 uv;

vec3 to_linear(vec3 value) {
    return mix(value / 12.92, pow((value + 0.055) / 1.055, vec3(2.4)), step(0.04045, value));
}

vec3 to_screen(vec3 value) {
    return mix(value * 12.92, 1.055 * pow(value, vec3(1.0 / 2.4)) - 0.055, step(0.0031308, value));
}

float sunlit(vec3 facing) {
    // Moved off the surface, so that it does not shade itself.
    vec4 place = p3d_LightSource[0].shadowViewMatrix * vec4(position + 3.0 * haze.z * facing, 1.0);
    if (any(greaterThan(abs(place.xy - 0.5), vec2(0.49)))) return 1.0;
    float lit = 0.0;
    for (int corner = 0; corner < 4; corner++) {
        vec2 offset = vec2(mod(float(corner), 2.0) - 0.5, float(corner / 2) - 0.5) / 1024.0;
        lit += shadow2D(p3d_LightSource[0].shadowMap, vec3(place.xy + offset, min(place.z, 1.0))).r;
    }
    return lit / 4.0;
}

float checks() {
    vec2 place = (own_position.xz + vec2(aside, 0.0)) / (2.0 * square) + 0.13;
    vec2 wave = clamp((abs(fract(place) - 0.5) - 0.25) / (0.5 * fwidth(place) + 1e-5), -1.0, 1.0);
    return wave.x * wave.y;
}

void main() {
    vec4 texel = texture2D(base_texture, uv);
    vec4 base = base_color * color * vec4(to_linear(texel.rgb), texel.a);
    if (square > 0.0 && color.r > 0.99) base.rgb *= 1.0 + 0.07 * checks();
    if (base.a < finish.w) discard;

    vec3 eye = normalize(-position);
    vec3 flat_normal = normalize(cross(dFdx(position), dFdy(position)));
    vec3 facing = dot(normal, normal) > 1e-12 ? normalize(gl_FrontFacing ? normal : -normal) : flat_normal;
    vec3 sun = normalize(p3d_LightSource[0].position.xyz), up = p3d_ViewMatrix[1].xyz;
    vec2 surface = finish.xy * texture2D(finish_texture, uv).bg;

    float direct = max(dot(facing, sun), 0.0) * sunlit(flat_normal);
    vec3 sky = mix(vec3(0.24, 0.22, 0.2), vec3(0.38, 0.42, 0.5), 0.5 + 0.5 * dot(facing, up));
    vec3 light = sky + 0.12 * max(dot(facing, eye), 0.0) + vec3(0.86, 0.8, 0.7) * direct;
    float sharpness = 2.0 / pow(max(surface.y, 0.2), 4.0);
    float glint = pow(max(dot(facing, normalize(sun + eye)), 1e-4), sharpness) * (sharpness + 2.0) / 8.0;
    vec3 lit = base.rgb * light * (1.0 - 0.35 * surface.x) + mix(vec3(0.04), base.rgb, surface.x) * glint * direct;
    lit += glow * to_linear(texture2D(glow_texture, uv).rgb);

    vec3 shown = to_screen(clamp(mix(lit, base.rgb, finish.z), 0.0, 1.0));
    float hidden = square > 0.0 ? smoothstep(haze.x, haze.y, length(position)) : 0.0;
    gl_FragColor = vec4(mix(shown, backdrop, hidden), base.a);
}
